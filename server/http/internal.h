/* What the files of the HTTP server share.
 *
 * A request has two holders, its connection and its worker, and its loop frees it when both have
 * let go. The worker never calls libmicrohttpd: it posts the request to the loop, which does. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>
#include <sys/queue.h>
#include <uv.h>

#include "server/formats/gzip.h"
#include "server/http/server.h"
#include "server/http/traffic.h"
#include "server/http/workers.h"

enum {
    /* Past the limit, so many connections are still accepted, for probes and to be told why. */
    SPARE_CONNECTIONS = 64,
    /* With memory full, the daemon can still be watched, say why it refuses, and drop data. */
    OVERDRAFT_BYTES = 8 << 20,
    /* How long the rest of a refused body is read, so that its sender gets to see the refusal. */
    DISCARD_SECONDS = 30,
    SWEEPS_BETWEEN_IDLE_CHECKS = 10
};

/* A connection. Only the loop touches it. */
typedef struct client {
    LIST_ENTRY(client) link;
    struct MHD_Connection *connection;
    int socket;
    request *request; /* NULL until the next one's headers are whole */
    double deadline;  /* the connection is cut then, unless a handler has it; zero means never */
    bool is_spare, is_suspended;
} client;

/* A thread that owns a listening socket and the connections that come to it. */
typedef struct http_loop {
    http_server *server;
    pthread_t thread;

    /* Only that thread touches these. */
    struct MHD_Daemon *daemon;
    uv_loop_t events;
    uv_poll_t sockets;
    uv_idle_t again;
    uv_timer_t sweep;
    uv_signal_t terminate, interrupt, hang_up;
    LIST_HEAD(, client) clients;
    LIST_HEAD(, lingerer) lingerers;
    size_t lingerer_count, open_requests, sweeps;
    size_t quiet_sweeps; /* in a row, with no request open and nothing heard */
    bool needs_run;
    double poll_deadline; /* zero once the loop may sleep */
    double stop_deadline; /* zero until a signal comes */

    uv_async_t news;
    pthread_mutex_t lock; /* guards `posted` and every request's `handover` */
    STAILQ_HEAD(, request) posted;
} http_loop;

struct http_server {
    http_options options;
    credential_slot credentials;
    polling polling;
    const runtime *runtime;
    traffic traffic;
    workers *workers;
    workers *urgent_workers; /* so that monitoring does not queue behind a burst */
    http_loop *loops;
    size_t loop_count;
    atomic_size_t listening_loops;
};

typedef struct {
    const char *name;
    const char *value;
} named_text;

typedef struct {
    named_text *items;
    size_t count;
} named_texts;

typedef struct form form;

typedef struct {
    bool is_gzipped;
    inflater *inflater; /* what arrives passes through these two, where they are set */
    form *form;
    size_t received, unpacked;
    buffer bytes;     /* in memory, with a NUL after them */
    int file;         /* or spooled; else -1 */
    size_t size;      /* so far */
    size_t announced; /* SIZE_MAX for a chunked one */
} incoming_body;

typedef enum { COMPRESS_NOTHING, COMPRESS_TEXT, COMPRESS_ALL } compression;

/* The handler's, until it returns or first flushes. From then on the loop reads all but `bytes`. */
typedef struct {
    unsigned code;
    const char *content_type;
    buffer headers; /* name, NUL, value, NUL, and so on */
    buffer bytes;
    json_writer writer;
    int file; /* sent in place of the bytes; else -1 */
    size_t file_size;
    bool is_wrapped, is_streamed;
    compression compression; /* what the client would like */
    deflater *deflater;      /* set with the headers, if the reply is compressed */
} outgoing_reply;

/* Between the worker and the loop. */
typedef struct {
    STAILQ_ENTRY(request) link;
    pthread_cond_t chunk_taken;
    buffer chunk; /* of a streamed reply. The loop's while `has_chunk`, else the worker's. */
    bool has_chunk, is_posted, is_finished, is_broken;
} handover;

struct request {
    http_server *server;
    http_loop *loop;
    endpoint *endpoint; /* NULL if no route matched */
    const route *route;
    double started;
    char label[160]; /* method and path, for the log */

    /* The task ends with the handler, and takes the texts with it. */
    task task;
    named_texts headers, parameters;
    const char **path_parts;
    const char *content_type, *media_type;
    incoming_body body;
    outgoing_reply reply;
    job job;
    handover handover;

    /* Only the loop touches these. */
    client *client; /* NULL once the connection has let go */
    status refusal; /* decided before the handler could run */
    bool is_dispatched, is_working, is_answered;
    size_t chunk_sent;
};

/* server.c: answers SIGHUP. */
void server_reload(http_server *server);

/* loop.c. The loop lives in the task, and takes the socket. */
status loop_open(task *t, http_loop *loop, int listener);
/* Until a signal has come, and the loop's requests have ended or been given up. */
void loop_run(http_loop *loop);

/* head.c: reads and checks all that comes before the body. */
status head_read(request *r, const char *method, const char *path);
/* Whether `word` is among words parted by spaces. The list may be NULL. */
bool is_among(const char *words, const char *word);

/* media.c: reads Content-Type, Content-Encoding and Accept-Encoding. */
status media_read(task *t, request *r);
status media_set_type(task *t, request *r, const char *content_type);

/* form.c. The form lives in the task, and hands its file's bytes to body_keep(). */
status form_begin(task *t, request *r, form **out);
status form_append(task *t, form *f, span bytes);
status form_end(task *t, form *f);

/* body.c. body_append() takes bytes as they arrive, and body_keep() once they are unwrapped. */
status body_begin(request *r);
status body_append(request *r, span bytes);
status body_keep(request *r, span bytes);
status body_end(request *r);
void body_free(request *r);

/* reply.c: completes the reply from the handler's outcome. It cannot fail. */
void reply_complete(request *r, status outcome);

/* delivery.c. The first is for workers; the others are for the loop. */
void delivery_finish(request *r);
enum MHD_Result delivery_start(request *r);
enum MHD_Result delivery_refuse_for_memory(struct MHD_Connection *connection);
/* Cancels the handler's task, and wakes it if it waits for the client. */
void delivery_cancel(request *r);
/* The next posted request, or NULL. Clears its `is_working` if the worker has let go. */
request *delivery_next_posted(http_loop *loop);
/* For the handler: hands over what it has written, once the last chunk has gone. */
status delivery_send_chunk(request *r);

/* exchange.c: libmicrohttpd's callbacks for a request, and the loop's answer to the workers. */
enum MHD_Result exchange_advance(void *loop, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *upload,
                                 size_t *upload_size, void **state);
void exchange_end(void *loop, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode why);
void exchange_take_news(http_loop *loop);

/* client.c */
void client_notify(void *loop, struct MHD_Connection *connection, void **state,
                   enum MHD_ConnectionNotificationCode what);
client *client_of(struct MHD_Connection *connection);
void client_await_request(http_loop *loop, client *c);
void client_suspend(client *c);
void client_resume(client *c);
/* Drops the work of clients that have gone, and cuts those that are too slow. */
void clients_sweep(http_loop *loop);
/* The earliest of their deadlines; infinity if there is none. */
double clients_next_deadline(const http_loop *loop);
void clients_cut_all(http_loop *loop);

/* linger.c: reads on from a connection that is being closed with its body unread. */
void linger_begin(http_loop *loop, int socket);
/* Closes those whose deadline is before `now`. */
void linger_sweep(http_loop *loop, double now);
