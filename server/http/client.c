/* Connections: their count, their deadlines, and noticing when the other side has gone. */
#include <gnutls/gnutls.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "core/base/clock.h"
#include "server/http/internal.h"

enum {
    SPARE_SECONDS = 2,
    /* Each loop stops accepting at the limit by itself. This bounds them together. */
    MOST_SPARE = 512
};

client *client_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void client_await_request(http_loop *loop, client *c) {
    double seconds = c->is_spare ? SPARE_SECONDS : loop->server->options.client_seconds;
    c->request = NULL;
    c->deadline = seconds > 0 ? clock_seconds() + seconds : 0;
}

/* libmicrohttpd only knows the certificate that it started with. The handshake is yet to come. */
static bool offer_certificate(const http_server *server, struct MHD_Connection *connection) {
    gnutls_certificate_credentials_t current = server->credentials->tls;
    return !current ||
           gnutls_credentials_set(
               MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
               GNUTLS_CRD_CERTIFICATE, current) == 0;
}

/* Like the connection itself it is outside the memory limit, so that it always has a deadline. */
static client *welcome(http_loop *loop, struct MHD_Connection *connection) {
    client *c = calloc(1, sizeof *c);
    if (!c) {
        return NULL;
    }
    size_t most = loop->server->runtime->limits[LIMIT_CONNECTIONS];
    c->connection = connection;
    c->socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    size_t count = ++loop->server->traffic.connections;
    c->is_spare = most != 0 && count > most;
    if ((c->is_spare && count - most > MOST_SPARE) ||
        !offer_certificate(loop->server, connection)) {
        shutdown(c->socket, SHUT_RDWR);
    }
    client_await_request(loop, c);
    LIST_INSERT_HEAD(&loop->clients, c, link);
    return c;
}

void client_notify(void *loop, struct MHD_Connection *connection, void **state,
                   enum MHD_ConnectionNotificationCode what) {
    http_loop *owner = loop;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = welcome(owner, connection);
        return;
    }
    /* At its own limit libmicrohttpd stops listening, and starts again only in a later run. */
    owner->needs_run = true;
    client *c = *state;
    if (c) {
        owner->server->traffic.connections--;
        LIST_REMOVE(c, link);
        free(c);
    }
}

void client_suspend(client *c) {
    if (!c->is_suspended) {
        c->is_suspended = true;
        MHD_suspend_connection(c->connection);
    }
}

void client_resume(client *c) {
    if (c->is_suspended) {
        c->is_suspended = false;
        MHD_resume_connection(c->connection);
    }
}

/* libmicrohttpd does not watch a suspended connection, and misses a close that comes with data. */
static bool has_hung_up(const client *c) {
    struct pollfd watch = {.fd = c->socket, .events = POLLRDHUP};
    int unread = 0;
    return poll(&watch, 1, 0) > 0 &&
           (c->is_suspended || (ioctl(c->socket, FIONREAD, &unread) == 0 && unread == 0));
}

static void cut(client *c) {
    shutdown(c->socket, SHUT_RDWR);
    if (c->request && c->request->is_working) {
        delivery_cancel(c->request);
    }
}

void clients_sweep(http_loop *loop) {
    double now = clock_seconds();
    bool checks_idle = ++loop->sweeps % SWEEPS_BETWEEN_IDLE_CHECKS == 0;
    for (client *c = LIST_FIRST(&loop->clients); c; c = LIST_NEXT(c, link)) {
        const request *r = c->request;
        bool is_pending = r && !r->is_answered;
        /* A handler watches its own deadline, and then answers. */
        bool is_late = c->deadline > 0 && now > c->deadline && !(is_pending && r->is_dispatched);
        bool is_checked = r ? is_pending || c->is_suspended : checks_idle;
        if (is_late || (is_checked && has_hung_up(c))) {
            cut(c);
        }
    }
}

double clients_next_deadline(const http_loop *loop) {
    double next = INFINITY;
    for (const client *c = LIST_FIRST(&loop->clients); c; c = LIST_NEXT(c, link)) {
        next = c->deadline > 0 ? fmin(next, c->deadline) : next;
    }
    return next;
}

void clients_cut_all(http_loop *loop) {
    for (client *c = LIST_FIRST(&loop->clients); c; c = LIST_NEXT(c, link)) {
        cut(c);
    }
}
