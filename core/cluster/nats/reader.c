#include "core/cluster/nats/reader.h"

#include "core/base/memory.h"
#include "core/cluster/thread.h"

enum { WINDOW = 4096, FETCH_COUNT = 1024, MOST_ECHOED_BYTES = 16 << 20 };
static const double WAIT_SECONDS = 0.1;
/* An acknowledgement can overtake its echo. */
static const double ECHO_SECONDS = 0.02;
static const double FETCH_SECONDS = 0.5;

struct log_reader {
    log_stream *stream;
    subject fetched;
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    uint64_t next, last;
    double fetch_at; /* if the next has still not come; zero while none is missing */
    bool is_fetching;
    size_t bytes;
    span window[WINDOW]; /* from `next` on, each at its sequence modulo the size */
};

static void keep(log_reader *r, const bus_message *m, bool is_fetched) {
    span *place = &r->window[m->sequence % WINDOW];
    r->last = max_size(r->last, m->sequence);
    if (m->sequence - r->next < WINDOW && !place->data &&
        (is_fetched || r->bytes < MOST_ECHOED_BYTES)) {
        char *copy = memory_copy_text(m->data);
        *place = (span){copy, copy ? m->data.size : 0};
        r->bytes += place->size;
    }
    pthread_cond_signal(&r->arrived);
}

static void receive_echo(void *context, const bus_message *m) {
    log_reader *r = context;
    pthread_mutex_lock(&r->lock);
    keep(r, m, false);
    pthread_mutex_unlock(&r->lock);
}

/* A message without a sequence ends the batch. If that brought nothing, the next is not asked for
 * at once. */
static void receive_fetched(void *context, const bus_message *m) {
    log_reader *r = context;
    pthread_mutex_lock(&r->lock);
    r->is_fetching = m->sequence > 0;
    r->fetch_at = clock_seconds() + (r->is_fetching ? FETCH_SECONDS : ECHO_SECONDS);
    keep(r, m, true);
    pthread_mutex_unlock(&r->lock);
}

static void clear(void *object) {
    log_reader *r = object;
    for (size_t i = 0; i < WINDOW; i++) {
        memory_free((void *)r->window[i].data);
        r->window[i] = (span){0};
    }
    r->bytes = 0;
}

status log_reader_create(task *t, log_stream *s, uint64_t run, log_reader **out) {
    log_reader *r = NULL;
    TRY(TASK_NEW(t, r, 1));
    r->stream = s;
    r->fetched = bus_subject(s->bus, "fetched", run);
    r->next = 1;
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->arrived, NULL);
    bus_listen(s->bus, stream_echo(s), receive_echo, r);
    bus_listen(s->bus, r->fetched, receive_fetched, r);
    *out = r;
    return task_defer(t, clear, r);
}

void log_reader_expect(log_reader *r, uint64_t sequence) {
    pthread_mutex_lock(&r->lock);
    if (sequence > r->last) {
        r->last = sequence;
        pthread_cond_signal(&r->arrived);
    }
    pthread_mutex_unlock(&r->lock);
}

uint64_t log_reader_last(log_reader *r) {
    pthread_mutex_lock(&r->lock);
    uint64_t last = r->last;
    pthread_mutex_unlock(&r->lock);
    return last;
}

/* With the lock. Gives the time to look again. */
static double fetch_if_missing(log_reader *r) {
    if (r->next > r->last) {
        return INFINITY;
    }
    r->fetch_at = r->fetch_at > 0 ? r->fetch_at : clock_seconds() + ECHO_SECONDS;
    if (clock_seconds() >= r->fetch_at) {
        size_t missing = 1;
        while (missing < FETCH_COUNT && !r->window[(r->next + missing) % WINDOW].data) {
            missing++;
        }
        uint64_t first = r->next;
        r->is_fetching = true;
        r->fetch_at = clock_seconds() + FETCH_SECONDS;
        pthread_mutex_unlock(&r->lock);
        stream_fetch(r->stream, first, missing, r->fetched);
        pthread_mutex_lock(&r->lock);
    }
    return r->fetch_at;
}

status log_reader_take(task *t, log_reader *r, uint64_t sequence, span *out) {
    span *place = &r->window[sequence % WINDOW];
    double until = clock_seconds() + WAIT_SECONDS;
    status result = STATUS_OK;
    pthread_mutex_lock(&r->lock);
    if (r->next != sequence) {
        clear(r);
        r->next = sequence;
    }
    while (!place->data && result == STATUS_OK && clock_seconds() < until) {
        double look = fmin(fetch_if_missing(r), until);
        result = place->data ? result : task_wait_until(t, &r->arrived, &r->lock, look);
    }
    *out = *place;
    if (out->data) {
        *place = (span){0};
        r->bytes -= out->size;
        r->next++;
        r->fetch_at = r->is_fetching ? r->fetch_at : 0;
    }
    pthread_mutex_unlock(&r->lock);
    return out->data ? task_defer(t, memory_free, (void *)out->data) : result;
}
