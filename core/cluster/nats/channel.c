/* Messages are cut into numbered frames. Every frame, and a pulse between them, says how many its
 * sender has sent and taken: so a lost frame shows, and the window moves. */
#include "core/cluster/nats/channel.h"

#include <sys/queue.h>

#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/cluster/thread.h"

enum { FRAME_BYTES = 512 << 10, WINDOW = 8, MOST_SERVED = 1024 };
static const double SILENCE_SECONDS = 3;

enum {
    HAS_DATA = 1,
    ENDS_MESSAGE = 2,
    HANGS_UP = 4,
    FROM_OPENER = 8,
};

typedef struct {
    uint64_t channel, sender, flags;
    uint64_t sent, taken; /* frames of data, before this one */
} frame_header;

typedef struct frame {
    STAILQ_ENTRY(frame) link;
    bool ends_message;
    size_t size;
    char data[];
} frame;

/* Under the set's lock. */
struct channel {
    LIST_ENTRY(channel) link;
    channel_set *set;
    uint64_t id, peer;
    bool is_opener, is_broken, has_hung_up;
    uint64_t sent, received, taken, taken_by_peer, taken_when_told;
    double heard_at;
    STAILQ_HEAD(, frame) frames;
    pthread_cond_t changed;
    task task; /* of the thread that serves it */
};

struct channel_set {
    bus *bus;
    uint64_t run;
    pthread_mutex_t lock;
    pthread_cond_t server_ended;
    LIST_HEAD(, channel) channels;
    size_t served;
    const runtime *runtime;
    channel_server *serve; /* NULL while it is closed */
    void *context;
};

typedef struct {
    uint64_t peer;
    frame_header header;
} notice;

/* With the lock. */
static notice notice_of(channel *c, uint64_t flags) {
    c->taken_when_told = c->taken;
    c->has_hung_up |= flags & HANGS_UP;
    return (notice){
        c->peer, {c->id, c->set->run, flags | (c->is_opener ? FROM_OPENER : 0), c->sent, c->taken}};
}

static void send_to(channel_set *set, uint64_t peer, span bytes) {
    bus_send(set->bus, bus_subject(set->bus, "node", peer).text, NULL, bytes);
}

static void send_notice(channel_set *set, notice n) {
    send_to(set, n.peer, (span){(const char *)&n.header, sizeof n.header});
}

/* With the lock. Frames that have come can still be taken. */
static void break_off(channel *c) {
    c->is_broken = true;
    task_cancel(&c->task);
    pthread_cond_signal(&c->changed);
}

/* With the lock. */
static channel *add_channel(channel_set *set, uint64_t id, uint64_t peer, bool is_opener) {
    channel *c = memory_allocate(1, sizeof *c);
    if (c) {
        *c = (channel){.set = set,
                       .id = id,
                       .peer = peer,
                       .is_opener = is_opener,
                       .heard_at = clock_seconds(),
                       .changed = PTHREAD_COND_INITIALIZER};
        STAILQ_INIT(&c->frames);
        LIST_INSERT_HEAD(&set->channels, c, link);
    }
    return c;
}

static void close_channel(void *object) {
    channel *c = object;
    pthread_mutex_lock(&c->set->lock);
    LIST_REMOVE(c, link);
    bool is_known = c->has_hung_up;
    notice last = notice_of(c, HANGS_UP);
    pthread_mutex_unlock(&c->set->lock);
    if (!is_known) {
        send_notice(c->set, last);
    }
    for (frame *f; (f = STAILQ_FIRST(&c->frames)); memory_free(f)) {
        STAILQ_REMOVE_HEAD(&c->frames, link);
    }
    pthread_cond_destroy(&c->changed);
    memory_free(c);
}

static void *run_server(void *argument) {
    channel *c = argument;
    channel_set *set = c->set;
    pthread_mutex_lock(&set->lock);
    channel_server *serve = set->serve;
    pthread_mutex_unlock(&set->lock);
    if (serve) {
        serve(&c->task, set->context, c);
    }
    task_finish(&c->task);
    close_channel(c);
    pthread_mutex_lock(&set->lock);
    set->served--;
    pthread_cond_broadcast(&set->server_ended);
    pthread_mutex_unlock(&set->lock);
    return NULL;
}

/* With the lock. */
static channel *accept_channel(channel_set *set, const frame_header *h) {
    bool opens = (h->flags & FROM_OPENER) && (h->flags & HAS_DATA) && h->sent == 0;
    channel *c = opens && set->serve && set->served < MOST_SERVED
                     ? add_channel(set, h->channel, h->sender, false)
                     : NULL;
    pthread_t thread;
    if (!c) {
        return NULL;
    }
    task_start(&c->task, set->runtime);
    if (pthread_create(&thread, NULL, run_server, c) != 0) {
        LIST_REMOVE(c, link);
        memory_free(c);
        return NULL;
    }
    pthread_detach(thread);
    set->served++;
    return c;
}

/* With the lock. While a node changes servers, a frame can come twice. */
static void take_frame(channel *c, const frame_header *h, span data) {
    c->heard_at = clock_seconds();
    c->taken_by_peer = max_size(c->taken_by_peer, h->taken);
    bool is_sound = h->sent <= c->received && c->received <= c->taken + WINDOW;
    if ((h->flags & HAS_DATA) && h->sent == c->received && is_sound) {
        frame *f = memory_allocate(1, sizeof *f + data.size);
        is_sound = f != NULL;
        if (f) {
            *f = (frame){.ends_message = h->flags & ENDS_MESSAGE, .size = data.size};
            memcpy(f->data, data.data, data.size);
            STAILQ_INSERT_TAIL(&c->frames, f, link);
            c->received++;
        }
    }
    c->has_hung_up |= h->flags & HANGS_UP;
    if (!is_sound || c->has_hung_up) {
        break_off(c);
    }
    pthread_cond_signal(&c->changed);
}

static void receive(void *context, const bus_message *m) {
    channel_set *set = context;
    frame_header h;
    if (m->data.size < sizeof h) {
        return;
    }
    memcpy(&h, m->data.data, sizeof h);
    pthread_mutex_lock(&set->lock);
    channel *c = LIST_FIRST(&set->channels);
    while (c && (c->id != h.channel || c->is_opener == !!(h.flags & FROM_OPENER))) {
        c = LIST_NEXT(c, link);
    }
    c = c ? c : accept_channel(set, &h);
    if (c) {
        take_frame(c, &h, (span){m->data.data + sizeof h, m->data.size - sizeof h});
    }
    pthread_mutex_unlock(&set->lock);
    if (!c && !(h.flags & HANGS_UP)) {
        send_notice(set,
                    (notice){h.sender,
                             {h.channel, set->run, .flags = HANGS_UP | (~h.flags & FROM_OPENER)}});
    }
}

status channel_set_create(task *t, bus *b, uint64_t run, channel_set **out) {
    TRY(TASK_NEW(t, *out, 1));
    **out =
        (channel_set){b, run, PTHREAD_MUTEX_INITIALIZER, .server_ended = PTHREAD_COND_INITIALIZER};
    bus_listen(b, bus_subject(b, "node", run), receive, *out);
    return STATUS_OK;
}

void channel_set_serve(channel_set *set, const runtime *shared, channel_server *serve,
                       void *context) {
    pthread_mutex_lock(&set->lock);
    set->runtime = shared;
    set->serve = serve;
    set->context = context;
    pthread_mutex_unlock(&set->lock);
}

void channel_set_pulse(task *t, channel_set *set) {
    buffer *notices = NULL;
    channel *c = NULL;
    if (buffer_create(t, &notices) != STATUS_OK) {
        return;
    }
    pthread_mutex_lock(&set->lock);
    LIST_FOREACH (c, &set->channels, link) {
        if (clock_seconds() > c->heard_at + SILENCE_SECONDS) {
            break_off(c);
        } else if (!c->is_broken && c->sent + c->received > 0) {
            notice n = notice_of(c, 0);
            buffer_append(notices, &n, sizeof n);
        }
    }
    pthread_mutex_unlock(&set->lock);
    for (size_t i = 0; i < notices->size / sizeof(notice); i++) {
        send_notice(set, ((const notice *)notices->data)[i]);
    }
}

void channel_set_close(channel_set *set) {
    channel *c = NULL;
    pthread_mutex_lock(&set->lock);
    set->serve = NULL;
    LIST_FOREACH (c, &set->channels, link) {
        break_off(c);
    }
    while (set->served > 0) {
        pthread_cond_wait(&set->server_ended, &set->lock);
    }
    pthread_mutex_unlock(&set->lock);
}

status channel_open(task *t, channel_set *set, uint64_t peer_run, channel **out) {
    uint64_t id = random_unique();
    pthread_mutex_lock(&set->lock);
    *out = add_channel(set, id, peer_run, true);
    if (*out && !set->serve) {
        break_off(*out);
    }
    pthread_mutex_unlock(&set->lock);
    return *out ? task_defer(t, close_channel, *out) : fail_memory(t);
}

/* With the lock. */
static status await_change(task *t, channel *c) {
    return c->is_broken ? fail(t, STATUS_BUSY, "it did not answer")
                        : task_wait(t, &c->changed, &c->set->lock);
}

/* The frame is counted once it has gone, so that no pulse can speak of it sooner. */
static status send_frame(task *t, channel *c, char *room, span data, uint64_t flags) {
    status result = STATUS_OK;
    pthread_mutex_lock(&c->set->lock);
    while (result == STATUS_OK && (c->is_broken || c->sent >= c->taken_by_peer + WINDOW)) {
        result = await_change(t, c);
    }
    notice n = notice_of(c, result == STATUS_OK ? flags : 0);
    pthread_mutex_unlock(&c->set->lock);
    TRY(result);
    memcpy(mempcpy(room, &n.header, sizeof n.header), data.data, data.size);
    send_to(c->set, c->peer, (span){room, sizeof n.header + data.size});
    pthread_mutex_lock(&c->set->lock);
    c->sent++;
    pthread_mutex_unlock(&c->set->lock);
    return STATUS_OK;
}

status channel_send(task *t, channel *c, span message, bool is_last) {
    char *room = NULL;
    task_mark mark = task_take_mark(t);
    TRY(TASK_RESERVE(t, room, sizeof(frame_header) + min_size(message.size, FRAME_BYTES)));
    for (; message.size > FRAME_BYTES;
         message = (span){message.data + FRAME_BYTES, message.size - FRAME_BYTES}) {
        TRY(send_frame(t, c, room, (span){message.data, FRAME_BYTES}, HAS_DATA));
    }
    TRY(send_frame(t, c, room, message, HAS_DATA | ENDS_MESSAGE | (is_last ? HANGS_UP : 0)));
    task_rewind(t, mark);
    return STATUS_OK;
}

/* The caller frees the frame. */
static status next_frame(task *t, channel *c, frame **out) {
    status result = STATUS_OK;
    pthread_mutex_lock(&c->set->lock);
    while (!(*out = STAILQ_FIRST(&c->frames)) && result == STATUS_OK) {
        result = await_change(t, c);
    }
    if (*out) {
        STAILQ_REMOVE_HEAD(&c->frames, link);
        c->taken++;
    }
    bool is_due = c->taken >= c->taken_when_told + WINDOW / 2 && !c->is_broken;
    notice n = is_due ? notice_of(c, 0) : (notice){0};
    pthread_mutex_unlock(&c->set->lock);
    if (is_due) {
        send_notice(c->set, n);
    }
    return *out ? STATUS_OK : result;
}

status channel_receive(task *t, channel *c, span *out) {
    buffer *message = NULL;
    TRY(buffer_create(t, &message));
    for (bool is_whole = false; !is_whole;) {
        frame *f = NULL;
        TRY(next_frame(t, c, &f));
        buffer_append(message, f->data, f->size);
        is_whole = f->ends_message;
        memory_free(f);
        TRY(buffer_status(t, message));
    }
    *out = buffer_span(message);
    return STATUS_OK;
}
