/* Carries a reply from its worker to the socket: whole, from a file, or a chunk at a time. */
#include "server/http/internal.h"

enum { BLOCK_BYTES = 64 << 10 };

/* The loop may free the request as soon as the lock is released. */
static void post_and_unlock(request *r) {
    http_loop *loop = r->loop;
    if (!r->handover.is_posted) {
        r->handover.is_posted = true;
        STAILQ_INSERT_TAIL(&loop->posted, r, handover.link);
    }
    pthread_mutex_unlock(&loop->lock);
    uv_async_send(&loop->news);
}

void delivery_finish(request *r) {
    pthread_mutex_lock(&r->loop->lock);
    r->handover.is_finished = true;
    post_and_unlock(r);
}

request *delivery_next_posted(http_loop *loop) {
    pthread_mutex_lock(&loop->lock);
    request *r = STAILQ_FIRST(&loop->posted);
    if (r) {
        STAILQ_REMOVE_HEAD(&loop->posted, handover.link);
        r->handover.is_posted = false;
        r->is_working = !r->handover.is_finished;
    }
    pthread_mutex_unlock(&loop->lock);
    return r;
}

status delivery_send_chunk(request *r) {
    handover *shared = &r->handover;
    if (r->reply.bytes.size == 0) {
        return STATUS_OK;
    }
    pthread_mutex_lock(&r->loop->lock);
    while (shared->has_chunk && !task_is_over(&r->task)) {
        pthread_cond_wait(&shared->chunk_taken, &r->loop->lock);
    }
    if (shared->has_chunk) {
        pthread_mutex_unlock(&r->loop->lock);
        return task_check(&r->task);
    }
    buffer spent = shared->chunk;
    shared->chunk = r->reply.bytes;
    shared->has_chunk = true;
    r->reply.bytes = (buffer){.data = spent.data, .capacity = spent.capacity};
    post_and_unlock(r);
    return STATUS_OK;
}

void delivery_cancel(request *r) {
    pthread_mutex_lock(&r->loop->lock);
    task_cancel(&r->task);
    pthread_cond_signal(&r->handover.chunk_taken);
    pthread_mutex_unlock(&r->loop->lock);
}

static size_t copy_from_chunk(request *r, char *out, size_t room) {
    handover *shared = &r->handover;
    size_t size = min_size(room, shared->chunk.size - r->chunk_sent);
    memcpy(out, shared->chunk.data + r->chunk_sent, size);
    r->chunk_sent += size;
    if (r->chunk_sent == shared->chunk.size) {
        r->chunk_sent = 0;
        pthread_mutex_lock(&r->loop->lock);
        shared->has_chunk = false;
        pthread_mutex_unlock(&r->loop->lock);
        pthread_cond_signal(&shared->chunk_taken);
    }
    return size;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    request *r = context;
    pthread_mutex_lock(&r->loop->lock);
    bool has_chunk = r->handover.has_chunk;
    bool is_broken = r->handover.is_broken;
    pthread_mutex_unlock(&r->loop->lock);
    if (is_broken) {
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    if (has_chunk) {
        return (ssize_t)copy_from_chunk(r, out, room);
    }
    if (!r->is_working) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    }
    client_suspend(r->client);
    return 0;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned code,
                                     struct MHD_Response *response) {
    enum MHD_Result queued = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return queued;
}

enum MHD_Result delivery_refuse_for_memory(struct MHD_Connection *connection) {
    static char text[] =
        "{\"status\":{\"error\":\"out of memory (setting max-memory)\"},\"time\":0}";
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_PERSISTENT);
    if (!response) {
        return MHD_NO;
    }
    MHD_add_response_header(response, "Content-Type", "application/json");
    MHD_add_response_header(response, "Retry-After", "1");
    return send_response(connection, MHD_HTTP_SERVICE_UNAVAILABLE, response);
}

static struct MHD_Response *create_response(request *r) {
    outgoing_reply *reply = &r->reply;
    if (reply->is_streamed) {
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream, r,
                                                 NULL);
    }
    if (reply->file < 0) {
        return MHD_create_response_from_buffer(reply->bytes.size, reply->bytes.data,
                                               MHD_RESPMEM_PERSISTENT);
    }
    struct MHD_Response *response = MHD_create_response_from_fd64(reply->file_size, reply->file);
    reply->file = response ? -1 : reply->file;
    return response;
}

enum MHD_Result delivery_start(request *r) {
    outgoing_reply *reply = &r->reply;
    struct MHD_Connection *connection = r->client->connection;
    r->is_answered = true;
    if (!reply->is_streamed && (reply->bytes.failed || reply->headers.failed)) {
        reply->code = MHD_HTTP_SERVICE_UNAVAILABLE;
        return delivery_refuse_for_memory(connection);
    }
    struct MHD_Response *response = create_response(r);
    if (!response) {
        return MHD_NO;
    }
    for (size_t at = 0; at < reply->headers.size;) {
        const char *name = reply->headers.data + at;
        const char *value = name + strlen(name) + 1;
        MHD_add_response_header(response, name, value);
        at += strlen(name) + strlen(value) + 2;
    }
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (r->client->is_spare || r->loop->stop_deadline > 0) {
        MHD_add_response_header(response, "Connection", "close");
    }
    return send_response(connection, reply->code, response);
}
