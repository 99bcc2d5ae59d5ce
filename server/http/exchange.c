/* The life of a request: admitted, filled, handed to a worker, answered, counted and freed. */
#include <stdio.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/limit.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "server/http/internal.h"

enum {
    URGENT_PLACES = 16,
    /* A refused body up to this size is read first, which keeps the connection usable. */
    SHORT_BODY_BYTES = 256 << 10
};

static request *request_create(http_loop *loop, client *c) {
    request *r = memory_allocate(1, sizeof *r);
    if (!r) {
        return NULL;
    }
    *r = (request){.server = loop->server,
                   .loop = loop,
                   .client = c,
                   .started = clock_seconds(),
                   .body = {.file = -1, .announced = SIZE_MAX},
                   .reply.file = -1,
                   .handover.chunk_taken = PTHREAD_COND_INITIALIZER};
    task_start(&r->task, loop->server->runtime);
    c->request = r;
    loop->open_requests++;
    return r;
}

static void release_inputs(request *r) {
    task_finish(&r->task);
    body_free(r);
}

static void free_if_unheld(request *r) {
    if (r->client || r->is_working) {
        return;
    }
    release_inputs(r);
    buffer_free(&r->reply.headers);
    buffer_free(&r->reply.bytes);
    buffer_free(&r->handover.chunk);
    if (r->reply.file >= 0) {
        close(r->reply.file);
    }
    pthread_cond_destroy(&r->handover.chunk_taken);
    r->loop->open_requests--;
    memory_free(r);
}

static status refuse_as_busy(task *t, limit which, size_t value) {
    return limit_check(t, which, value) == STATUS_OK ? STATUS_OK : STATUS_BUSY;
}

static bool is_privileged(const route *entry) {
    return (entry->flags & (ROUTE_INSTANT | ROUTE_URGENT)) || strcmp(entry->method, "DELETE") == 0;
}

static status check_room(request *r) {
    const traffic *load = &r->server->traffic;
    unsigned flags = r->route->flags;
    if (flags & ROUTE_INSTANT) {
        return STATUS_OK;
    }
    size_t depth = load->queue_depth + 1;
    if (flags & ROUTE_URGENT) {
        return refuse_as_busy(&r->task, LIMIT_QUEUE, depth - min_size(depth, URGENT_PLACES));
    }
    if (memory_limit() != 0 && memory_in_use() > memory_limit() && !is_privileged(r->route)) {
        return fail_memory(&r->task);
    }
    if (r->client->is_spare) {
        TRY(refuse_as_busy(&r->task, LIMIT_CONNECTIONS, load->connections));
    }
    return refuse_as_busy(&r->task, LIMIT_QUEUE, depth);
}

static status admit(request *r, const char *method, const char *path) {
    TRY(head_read(r, method, path));
    TRY(check_room(r));
    return body_begin(r);
}

/* For /health. */
static void note_write(request *r, status outcome) {
    traffic *load = &r->server->traffic;
    if (!r->route || !(r->route->flags & ROUTE_WRITES)) {
        return;
    }
    if (outcome == STATUS_DISK_FULL) {
        load->disk_full_at = clock_seconds();
    } else if (outcome == STATUS_NO_MEMORY) {
        load->memory_full_at = clock_seconds();
    } else if (outcome == STATUS_OK) {
        load->disk_full_at = 0;
        load->memory_full_at = 0;
    }
}

static void discard_body(request *r) {
    body_free(r);
    r->client->deadline = clock_seconds() + DISCARD_SECONDS;
}

static enum MHD_Result begin(request *r, const char *method, const char *path) {
    snprintf(r->label, sizeof r->label, "%.10s %s", method, path);
    r->refusal = admit(r, method, path);
    r->client->deadline = r->task.deadline;
    if (r->refusal == STATUS_OK) {
        return MHD_YES;
    }
    discard_body(r);
    if (r->body.announced <= SHORT_BODY_BYTES && r->refusal != STATUS_TOO_LARGE &&
        !request_header(r, "Expect")) {
        return MHD_YES;
    }
    /* An answer at this stage closes the connection. */
    linger_begin(r->loop, r->client->socket);
    note_write(r, r->refusal);
    reply_complete(r, r->refusal);
    return delivery_start(r);
}

/* libmicrohttpd cannot answer in the middle of a body, so a refusal waits for its end. */
static void receive(request *r, span bytes) {
    if (r->refusal == STATUS_OK) {
        memory_set_overdraft(0);
        r->refusal = body_append(r, bytes);
        if (r->refusal != STATUS_OK) {
            discard_body(r);
        }
    }
}

static void run_handler(request *r) {
    status outcome = task_check(&r->task);
    memory_set_overdraft(is_privileged(r->route) ? OVERDRAFT_BYTES : 0);
    if (outcome == STATUS_OK && (r->route->flags & ROUTE_WRITES)) {
        outcome = reply_reserve(&r->task, r, 0);
    }
    if (outcome == STATUS_OK && r->server->options.prepare) {
        outcome = r->server->options.prepare(&r->task, r);
    }
    if (outcome == STATUS_OK) {
        outcome = r->route->handle(&r->task, r);
    }
    if (!(r->route->flags & ROUTE_WRITES)) {
        status reads = task_check_reads(&r->task);
        outcome = reads == STATUS_OK ? outcome : reads;
    }
    if (outcome == STATUS_CANCELLED && request_parameter(r, "timeout")) {
        task_locate(&r->task, "with timeout=%s", request_parameter(r, "timeout"));
    }
    memory_set_overdraft(OVERDRAFT_BYTES);
    note_write(r, outcome);
    reply_complete(r, outcome);
    release_inputs(r);
}

static void run_on_worker(void *context) {
    run_handler(context);
    delivery_finish(context);
}

static enum MHD_Result dispatch(request *r) {
    r->is_dispatched = true;
    if (r->refusal == STATUS_OK) {
        r->refusal = body_end(r);
    }
    if (r->refusal == STATUS_OK) {
        r->refusal = check_room(r);
    }
    if (r->refusal != STATUS_OK) {
        note_write(r, r->refusal);
        reply_complete(r, r->refusal);
        return delivery_start(r);
    }
    if (r->route->flags & ROUTE_INSTANT) {
        run_handler(r);
        return delivery_start(r);
    }
    client_suspend(r->client);
    r->is_working = true;
    if (r->server->traffic.queue_depth++ > 0) {
        polling_note_overlap(&r->server->polling);
    }
    r->loop->poll_deadline = polling_deadline(&r->server->polling);
    r->job = (job){.run = run_on_worker, .context = r};
    bool is_urgent = r->route->flags & ROUTE_URGENT;
    workers_submit(is_urgent ? r->server->urgent_workers : r->server->workers, &r->job);
    return MHD_YES;
}

/* NOLINTNEXTLINE(readability-function-size): libmicrohttpd sets the parameters. */
enum MHD_Result exchange_advance(void *loop, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *upload,
                                 size_t *upload_size, void **state) {
    (void)version;
    request *r = *state;
    memory_set_overdraft(OVERDRAFT_BYTES);
    if (!r) {
        client *c = client_of(connection);
        *state = r = c ? request_create(loop, c) : NULL;
        if (r) {
            return begin(r, method, path);
        }
        ((http_loop *)loop)->server->traffic.replies[MHD_HTTP_SERVICE_UNAVAILABLE]++;
        return delivery_refuse_for_memory(connection);
    }
    if (*upload_size > 0) {
        receive(r, (span){upload, *upload_size});
        *upload_size = 0;
        return MHD_YES;
    }
    if (r->is_answered) {
        return MHD_YES;
    }
    if (!r->is_dispatched) {
        return dispatch(r);
    }
    /* A handler that ran out of time still gets to say so. */
    if (r->client->deadline > 0 && !r->reply.is_streamed) {
        double least = clock_seconds() + DISCARD_SECONDS;
        r->client->deadline = r->client->deadline > least ? r->client->deadline : least;
    }
    return delivery_start(r);
}

static void count(const request *r, bool delivered) {
    http_server *server = r->server;
    double seconds = clock_seconds() - r->started;
    if (!delivered) {
        server->traffic.abandoned++;
        log_write(LOG_DEBUG, "%s was cut off after %.3f s", r->label, seconds);
        return;
    }
    server->traffic.replies[r->reply.code]++;
    if (r->endpoint) {
        histogram_add(&r->endpoint->seconds, seconds);
    }
    if (r->endpoint && r->reply.code == MHD_HTTP_OK) {
        r->endpoint->successes++;
        r->endpoint->success_microseconds += (uint64_t)(seconds * 1e6);
    }
    if (server->options.slow_seconds > 0 && seconds >= server->options.slow_seconds) {
        log_write(LOG_WARNING, "slow request: %s gave %u after %.3f s", r->label, r->reply.code,
                  seconds);
    } else {
        log_write(LOG_DEBUG, "%s gave %u after %.6f s", r->label, r->reply.code, seconds);
    }
}

void exchange_end(void *loop, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode why) {
    (void)connection;
    request *r = *state;
    if (!r) {
        return;
    }
    *state = NULL;
    count(r, r->is_answered && why == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    if (r->is_working) {
        delivery_cancel(r);
    }
    client_await_request(loop, r->client);
    r->loop->poll_deadline = polling_deadline(&r->server->polling);
    r->client = NULL;
    free_if_unheld(r);
}

void exchange_take_news(http_loop *loop) {
    for (request *r; (r = delivery_next_posted(loop));) {
        loop->server->traffic.queue_depth -= !r->is_working;
        if (r->client) {
            client_resume(r->client);
        }
        free_if_unheld(r);
    }
}
