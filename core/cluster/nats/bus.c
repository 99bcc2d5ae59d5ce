/* libnats reconnects only when a socket fails, and to any server. So that is turned off, and done
 * here, where a server is checked first and a cut-off one can be left. */
#include "core/cluster/nats/bus.h"

#include <inttypes.h>
#include <nats/nats.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/cluster/thread.h"
#include "core/segment/shared.h"

enum {
    MOST_LISTENERS = 8,
    CONNECT_MILLISECONDS = 2000,
    WRITE_MILLISECONDS = 3000,
    PING_MILLISECONDS = 500,
    MOST_PINGS_UNANSWERED = 4,
    MOST_ANSWER_BYTES = 16 << 10
};
static const double RESEND_SECONDS = 0.75;
static const double UNHEARD_RESEND_SECONDS = 0.05;

typedef struct {
    subject subject;
    bus_listener *receive; /* NULL for the answers to requests */
    void *context;
} listener;

typedef struct {
    natsConnection *nats;
    natsSubscription *subscriptions[MOST_LISTENERS];
    const nats_server *server;
} connection;

typedef struct request {
    LIST_ENTRY(request) link;
    uint64_t ticket;
    pthread_cond_t answered;
    double resend_at;
    char *answer;
    size_t size; /* zero until it has come */
} request;

struct bus {
    nats_access access;
    const char *name;
    uint64_t run;
    nats_server *servers;
    size_t server_count, next_server;
    listener listeners[MOST_LISTENERS];
    size_t listener_count;
    routine keeper;
    atomic_bool wants_change, is_closed;
    bool is_loss_logged;

    pthread_mutex_t lock;
    shared *current; /* a connection; a sender holds it while it writes */
    LIST_HEAD(, request) requests;
    uint64_t last_ticket;
};

subject bus_subject(const bus *b, const char *topic, uint64_t run) {
    subject s;
    snprintf(s.text, sizeof s.text, run ? "%s.%s.%" PRIx64 : "%s.%s", b->name, topic, run);
    return s;
}

void bus_listen(bus *b, subject s, bus_listener *receive, void *context) {
    b->listeners[b->listener_count++] = (listener){s, receive, context};
}

static void take_answer(bus *b, natsMsg *message) {
    uint64_t ticket = strtoull(strrchr(natsMsg_GetSubject(message), '.') + 1, NULL, 16);
    size_t size = min_size((size_t)natsMsg_GetDataLength(message), MOST_ANSWER_BYTES);
    request *r = NULL;
    pthread_mutex_lock(&b->lock);
    LIST_FOREACH (r, &b->requests, link) {
        if (r->ticket != ticket || r->size > 0) {
            continue;
        }
        if (size > 0) {
            memcpy(r->answer, natsMsg_GetData(message), r->size = size);
        } else {
            r->resend_at = clock_seconds() + UNHEARD_RESEND_SECONDS;
        }
        pthread_cond_signal(&r->answered);
    }
    pthread_mutex_unlock(&b->lock);
}

static void deliver(natsConnection *nats, natsSubscription *subscription, natsMsg *message,
                    void *closure) {
    (void)nats, (void)subscription;
    const listener *to = closure;
    const char *sequence = NULL;
    memory_set_overdraft(CLUSTER_OVERDRAFT_BYTES);
    if (to->receive) {
        natsMsgHeader_Get(message, "Nats-Sequence", &sequence);
        span data = {natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)};
        to->receive(to->context, &(bus_message){data, sequence ? strtoull(sequence, NULL, 10) : 0});
    } else {
        take_answer(to->context, message);
    }
    natsMsg_Destroy(message);
}

static void log_error(natsConnection *nats, natsSubscription *subscription, natsStatus error,
                      void *unused) {
    (void)nats, (void)subscription, (void)unused;
    log_write(LOG_WARNING, "NATS: %s", natsStatus_GetText(error));
}

static void destroy_connection(void *object) {
    connection *c = object;
    natsConnection_Close(c->nats);
    for (size_t i = 0; i < MOST_LISTENERS; i++) {
        natsSubscription_Destroy(c->subscriptions[i]);
    }
    natsConnection_Destroy(c->nats);
    memory_free(c);
}

static natsStatus set_credentials(natsOptions *options, const nats_access *a) {
    natsStatus s = a->user ? natsOptions_SetUserInfo(options, a->user, a->password) : NATS_OK;
    s = s || !a->credentials_file
            ? s
            : natsOptions_SetUserCredentialsFromFiles(options, a->credentials_file, NULL);
    s = s || !a->ca_file ? s : natsOptions_LoadCATrustedCertificates(options, a->ca_file);
    return s || !a->cert_file
               ? s
               : natsOptions_LoadCertificatesChain(options, a->cert_file, a->key_file);
}

static natsStatus open_connection(bus *b, connection *c) {
    natsOptions *options = NULL;
    natsStatus s = natsOptions_Create(&options);
    s = s ? s : natsOptions_SetURL(options, c->server->url);
    s = s ? s : natsOptions_SetName(options, "akin");
    s = s ? s : natsOptions_SetAllowReconnect(options, false);
    s = s ? s : natsOptions_SetSendAsap(options, true);
    s = s ? s : natsOptions_SetTimeout(options, CONNECT_MILLISECONDS);
    s = s ? s : natsOptions_SetWriteDeadline(options, WRITE_MILLISECONDS);
    s = s ? s : natsOptions_SetPingInterval(options, PING_MILLISECONDS);
    s = s ? s : natsOptions_SetMaxPingsOut(options, MOST_PINGS_UNANSWERED);
    s = s ? s : natsOptions_SetErrorHandler(options, log_error, NULL);
    s = s || !c->server->uses_tls ? s : natsOptions_SetSecure(options, true);
    s = s ? s : set_credentials(options, &b->access);
    s = s ? s : natsConnection_Connect(&c->nats, options);
    natsOptions_Destroy(options);
    for (size_t i = 0; i < b->listener_count && s == NATS_OK; i++) {
        s = natsConnection_Subscribe(&c->subscriptions[i], c->nats, b->listeners[i].subject.text,
                                     deliver, &b->listeners[i]);
    }
    return s ? s : natsConnection_FlushTimeout(c->nats, CONNECT_MILLISECONDS);
}

static void replace_connection(bus *b, shared *next) {
    pthread_mutex_lock(&b->lock);
    shared *before = b->current;
    b->current = next;
    request *r = NULL;
    LIST_FOREACH (r, &b->requests, link) {
        r->resend_at = 0;
        pthread_cond_signal(&r->answered);
    }
    pthread_mutex_unlock(&b->lock);
    shared_release(before);
}

static status connect_to(task *t, bus *b, const nats_server *server) {
    shared *made = NULL;
    TRY(server_check(t, server));
    connection *c = memory_allocate_zeroed(1, sizeof *c);
    TRY(c ? share(t, c, destroy_connection, &made) : fail_memory(t));
    c->server = server;
    natsStatus s = open_connection(b, c);
    if (s == NATS_OK) {
        replace_connection(b, made);
        log_write(LOG_INFO, "connected to the NATS server %s", server->address);
        return STATUS_OK;
    }
    bool may_pass = s == NATS_TIMEOUT || s == NATS_NO_SERVER || s == NATS_IO_ERROR ||
                    s == NATS_CONNECTION_CLOSED || s == NATS_SYS_ERROR;
    const char *detail = nats_GetLastError(NULL);
    detail = detail && strstr(detail, "): ") ? strstr(detail, "): ") + 3 : natsStatus_GetText(s);
    task_describe(t, "the NATS server %s: %s", server->address, detail);
    shared_release(made);
    return may_pass ? STATUS_BUSY : STATUS_INVALID;
}

static shared *hold_connection(bus *b) {
    pthread_mutex_lock(&b->lock);
    shared *held = shared_retain(b->current);
    pthread_mutex_unlock(&b->lock);
    return held;
}

const char *bus_server(bus *b) {
    shared *held = hold_connection(b);
    const connection *c = shared_object(held);
    const char *address = c && !natsConnection_IsClosed(c->nats) ? c->server->address : NULL;
    shared_release(held);
    return address;
}

/* A refusal outranks silence. */
static status connect_to_next(task *t, bus *b, size_t tries) {
    status result = STATUS_BUSY;
    char reason[TASK_MESSAGE_BYTES] = "";
    for (size_t i = 0; i < tries && !task_is_over(t); i++) {
        status outcome = connect_to(t, b, &b->servers[b->next_server++ % b->server_count]);
        if (outcome == STATUS_OK) {
            return outcome;
        }
        if (result == STATUS_BUSY) {
            result = outcome;
            memcpy(reason, t->message, sizeof reason);
        }
    }
    return fail(t, result, "%s", reason);
}

status bus_connect(task *t, bus *b) {
    for (size_t i = 0; i < b->server_count; i++) {
        status fitness = server_check(t, &b->servers[i]);
        TRY(fitness == STATUS_BUSY ? STATUS_OK : fitness);
    }
    return connect_to_next(t, b, b->server_count);
}

static double keep(task *t, void *context) {
    bus *b = context;
    bool is_connected = bus_server(b) != NULL;
    if (is_connected && !b->wants_change) {
        b->is_loss_logged = false;
    } else if (connect_to_next(t, b, b->server_count - is_connected) != STATUS_OK) {
        b->next_server += is_connected;
        if (!is_connected && !b->is_loss_logged) {
            log_write(LOG_WARNING, "no NATS server can be reached: %s", t->message);
            b->is_loss_logged = true;
        }
    }
    b->wants_change = false;
    return is_connected ? 0.1 : 0.25;
}

status bus_keep_connected(task *t, bus *b) {
    return routine_start(t, &b->keeper, t->runtime, keep, b);
}

void bus_change_server(bus *b) {
    b->wants_change = true;
    routine_wake(&b->keeper);
}

void bus_close(bus *b) {
    if (!atomic_exchange(&b->is_closed, true)) {
        routine_stop(&b->keeper);
        replace_connection(b, NULL);
        nats_CloseAndWait(0);
    }
}

status bus_create(task *t, const nats_access *access, const char *cluster_name, uint64_t run,
                  bus **out) {
    bus *b = NULL;
    TRY(TASK_NEW(t, b, 1));
    *b = (bus){*access, cluster_name, run, .next_server = run >> 32,
               .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(servers_parse(t, access, &b->servers, &b->server_count));
    subject answers = bus_subject(b, "answer", run);
    strncat(answers.text, ".*", sizeof answers.text - strlen(answers.text) - 1);
    bus_listen(b, answers, NULL, b);
    natsStatus s = nats_Open(-1);
    *out = b;
    return s == NATS_OK ? STATUS_OK
                        : fail(t, STATUS_IO, "libnats did not start: %s", natsStatus_GetText(s));
}

void bus_send(bus *b, const char *to, const char *reply, span data) {
    shared *held = hold_connection(b);
    const connection *c = shared_object(held);
    if (c && reply) {
        natsConnection_PublishRequest(c->nats, to, reply, data.data, (int)data.size);
    } else if (c) {
        natsConnection_Publish(c->nats, to, data.data, (int)data.size);
    }
    shared_release(held);
}

/* With the lock. */
static status await_answer(task *t, bus *b, request *r, const char *to, span data, double until) {
    char reply[sizeof(subject) + 32];
    snprintf(reply, sizeof reply, "%s.%" PRIx64, bus_subject(b, "answer", b->run).text, r->ticket);
    while (r->size == 0) {
        if (clock_seconds() >= until || b->is_closed) {
            return fail(t, STATUS_BUSY, "NATS does not answer");
        }
        if (clock_seconds() < r->resend_at) {
            TRY(task_wait_until(t, &r->answered, &b->lock, fmin(r->resend_at, until)));
            continue;
        }
        r->resend_at = clock_seconds() + RESEND_SECONDS;
        pthread_mutex_unlock(&b->lock);
        bus_send(b, to, reply, data);
        pthread_mutex_lock(&b->lock);
    }
    return STATUS_OK;
}

status bus_request(task *t, bus *b, const char *to, span data, double seconds, span *answer) {
    request r = {.answered = PTHREAD_COND_INITIALIZER};
    TRY(TASK_RESERVE(t, r.answer, MOST_ANSWER_BYTES + 1));
    pthread_mutex_lock(&b->lock);
    r.ticket = ++b->last_ticket;
    LIST_INSERT_HEAD(&b->requests, &r, link);
    status result = await_answer(t, b, &r, to, data, clock_seconds() + seconds);
    LIST_REMOVE(&r, link);
    pthread_mutex_unlock(&b->lock);
    pthread_cond_destroy(&r.answered);
    r.answer[r.size] = '\0';
    *answer = (span){r.answer, r.size};
    return result;
}
