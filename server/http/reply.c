/* What a handler writes, and the envelope and headers that go round it. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/limit.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "server/http/internal.h"

enum {
    FLUSH_BYTES = 1 << 20,
    STREAM_OVERDRAFT_BYTES = OVERDRAFT_BYTES / 2,
    SHORT_REPLY_BYTES = 2048,
    OWN_HEADER_BYTES = 256,
    COMPRESS_FROM_BYTES = 1024
};

static const char json_type_header[] = "application/json";

buffer *reply_bytes(request *r, const char *content_type) {
    r->reply.content_type = content_type;
    return &r->reply.bytes;
}

json_writer *reply_json(request *r) {
    r->reply.writer = (json_writer){.out = reply_bytes(r, json_type_header)};
    return &r->reply.writer;
}

json_writer *reply_result(request *r) {
    json_writer *w = reply_json(r);
    r->reply.is_wrapped = true;
    json_begin_object(w);
    return json_name(w, "result");
}

status reply_reserve(task *t, request *r, size_t bytes) {
    bool has_room = buffer_room(&r->reply.bytes, SHORT_REPLY_BYTES + bytes) &&
                    buffer_room(&r->reply.headers, OWN_HEADER_BYTES);
    return has_room ? STATUS_OK : fail_memory(t);
}

void reply_header(request *r, const char *name, const char *value) {
    buffer *headers = &r->reply.headers;
    buffer_append(headers, name, strlen(name) + 1);
    size_t start = headers->size;
    buffer_append(headers, value, strlen(value) + 1);
    for (size_t at = start; at + 1 < headers->size; at++) {
        if ((unsigned char)headers->data[at] < ' ') {
            headers->data[at] = ' ';
        }
    }
}

void reply_too_many_requests(request *r, double retry_after_seconds) {
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%.0f", ceil(retry_after_seconds));
    r->reply.code = MHD_HTTP_TOO_MANY_REQUESTS;
    reply_header(r, "Retry-After", seconds);
}

status reply_file(task *t, request *r, int descriptor, const char *content_type) {
    struct stat about;
    r->reply.file = descriptor;
    r->reply.content_type = content_type;
    if (fstat(descriptor, &about) != 0) {
        return fail(t, STATUS_IO, "cannot read the file: %s", strerror(errno));
    }
    r->reply.file_size = (size_t)about.st_size;
    return STATUS_OK;
}

static bool is_worth_compressing(const request *r) {
    const outgoing_reply *reply = &r->reply;
    const char *type = reply->content_type ? reply->content_type : "";
    bool is_text = strstr(type, "json") || strstr(type, "text/") || strstr(type, "xml");
    return reply->compression >= (is_text ? COMPRESS_TEXT : COMPRESS_ALL) && reply->file < 0 &&
           reply->bytes.size >= COMPRESS_FROM_BYTES;
}

/* Replaces what has been written by its gzip. On failure it is untouched. */
static status compress(task *t, outgoing_reply *reply, bool is_last) {
    buffer packed = {0};
    deflater_feed(reply->deflater, buffer_span(&reply->bytes), is_last, &packed);
    buffer *dropped = packed.failed ? &packed : &reply->bytes;
    status outcome = buffer_status(t, &packed);
    buffer_free(dropped);
    reply->bytes = outcome == STATUS_OK ? packed : reply->bytes;
    return outcome;
}

/* Of the first bytes to be sent. Without the memory to compress them, they go as they are. */
static void begin_compressing(task *t, request *r, bool is_last) {
    outgoing_reply *reply = &r->reply;
    if (!is_worth_compressing(r) || deflater_create(t, &reply->deflater) != STATUS_OK ||
        compress(t, reply, is_last) != STATUS_OK) {
        reply->deflater = NULL;
        return;
    }
    reply_header(r, "Content-Encoding", "gzip");
    reply_header(r, "Vary", "Accept-Encoding");
}

/* The type is copied among the headers, since it may live in the task. */
static status close_headers(task *t, request *r) {
    reply_header(r, "Content-Type", r->reply.content_type ? r->reply.content_type : "text/plain");
    if (t->used_gpu || t->used_cpu || t->engine_seconds > 0) {
        char timing[48];
        snprintf(timing, sizeof timing, "engine;dur=%.4f", t->engine_seconds * 1e3);
        bool on_gpu = t->used_gpu || (!t->used_cpu && t->backend == BACKEND_GPU);
        reply_header(r, "Akin-Backend", on_gpu ? "gpu" : "cpu");
        reply_header(r, "Server-Timing", timing);
    }
    return buffer_status(t, &r->reply.headers);
}

status reply_flush(task *t, request *r) {
    outgoing_reply *reply = &r->reply;
    TRY(buffer_status(t, &reply->bytes));
    if (reply->bytes.size < FLUSH_BYTES || (r->route->flags & ROUTE_INSTANT)) {
        return STATUS_OK;
    }
    TRY(task_check(t));
    TRY(task_check_reads(t));
    if (reply->is_streamed) {
        TRY(reply->deflater ? compress(t, reply, false) : STATUS_OK);
    } else {
        /* The chunks take turns in two buffers, and the loop has not seen the other yet. */
        TRY(buffer_room(&r->handover.chunk, reply->bytes.capacity) ? STATUS_OK : fail_memory(t));
        begin_compressing(t, r, false);
        TRY(close_headers(t, r));
        reply->code = MHD_HTTP_OK;
        reply->is_streamed = true;
        /* From here a refusal could only cut the reply short. This lasts until the handler ends. */
        memory_set_overdraft(STREAM_OVERDRAFT_BYTES);
    }
    return delivery_send_chunk(r);
}

static void close_envelope(request *r) {
    buffer_printf(&r->reply.bytes, ",\"time\":%.6f}", clock_seconds() - r->started);
}

static status complete_success(task *t, request *r) {
    outgoing_reply *reply = &r->reply;
    if (reply->is_wrapped) {
        buffer_append_text(&reply->bytes, ",\"status\":\"ok\"");
        close_envelope(r);
    }
    TRY(buffer_status(t, &reply->bytes));
    if (reply->is_streamed) {
        TRY(reply->deflater ? compress(t, reply, true) : STATUS_OK);
        return delivery_send_chunk(r);
    }
    /* A write has happened by now, and must not be reported as refused. */
    if (!(r->route->flags & (ROUTE_WRITES | ROUTE_INSTANT | ROUTE_URGENT))) {
        TRY(limit_check(t, LIMIT_REPLY, reply->bytes.size));
    }
    begin_compressing(t, r, true);
    TRY(close_headers(t, r));
    reply->code = MHD_HTTP_OK;
    return STATUS_OK;
}

static unsigned code_of(status failure) {
    switch (failure) {
    case STATUS_INVALID: return 400;
    case STATUS_UNAUTHORIZED: return 401;
    case STATUS_FORBIDDEN: return 403;
    case STATUS_NOT_FOUND: return 404;
    case STATUS_EXISTS: return 409;
    case STATUS_TOO_LARGE: return 413;
    case STATUS_DISK_FULL: return 507;
    case STATUS_BUSY:
    case STATUS_NO_MEMORY:
    case STATUS_CANCELLED:
    case STATUS_IN_DOUBT:
    case STATUS_DEVICE_FULL:
    case STATUS_DEVICE_FAULT: return 503;
    default: return 500;
    }
}

/* Keeps the headers that say who may read the refusal and what else to try. */
static void drop_content_headers(buffer *headers) {
    size_t kept = 0;
    for (size_t at = 0; !headers->failed && at < headers->size;) {
        const char *name = headers->data + at;
        size_t size = strlen(name) + 1;
        size += strlen(name + size) + 1;
        if (strncmp(name, "Content-", strlen("Content-")) != 0) {
            memmove(headers->data + kept, name, size);
            kept += size;
        }
        at += size;
    }
    headers->size = kept;
}

static void complete_failure(task *t, request *r, status failure) {
    outgoing_reply *reply = &r->reply;
    reply->code = reply->code ? reply->code : code_of(failure);
    buffer_free(&reply->bytes);
    if (reply->file >= 0) {
        close(reply->file);
        reply->file = -1;
    }
    drop_content_headers(&reply->headers);
    reply_header(r, "Content-Type", json_type_header);
    if (reply->code == MHD_HTTP_SERVICE_UNAVAILABLE) {
        reply_header(r, "Retry-After", "1");
    } else if (reply->code == MHD_HTTP_UNAUTHORIZED) {
        reply_header(r, "WWW-Authenticate", "Bearer");
    }
    if (failure == STATUS_IN_DOUBT) {
        reply_header(r, "Akin-Outcome", "unknown");
        task_describe(t, "%.900s; the write may or may not take effect", t->message);
    }
    json_writer *w = reply_json(r);
    json_begin_object(w);
    json_begin_object(json_name(w, "status"));
    json_put_string(json_name(w, "error"), t->message);
    json_end_object(w);
    close_envelope(r);
}

void reply_complete(request *r, status outcome) {
    task *t = &r->task;
    if (outcome == STATUS_OK) {
        outcome = complete_success(t, r);
    }
    if (outcome == STATUS_OK) {
        return;
    }
    bool is_ours = code_of(outcome) >= 500 && outcome != STATUS_BUSY && outcome != STATUS_CANCELLED;
    log_write(is_ours ? LOG_WARNING : LOG_DEBUG, "%s failed: %s", r->label, t->message);
    if (r->reply.is_streamed) {
        pthread_mutex_lock(&r->loop->lock);
        r->handover.is_broken = true;
        pthread_mutex_unlock(&r->loop->lock);
    } else {
        complete_failure(t, r, outcome);
    }
}
