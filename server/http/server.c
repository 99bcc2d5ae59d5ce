/* Runs libmicrohttpd on a libuv loop, and stops it gracefully. Its own epoll thread is not used,
 * because that stalls when exactly 128 events arrive together. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "server/http/internal.h"
#include "server/http/router.h"

enum {
    SWEEP_MILLISECONDS = 100,
    /* How long cancelled handlers get to return, at shutdown. */
    LAST_SECONDS = 10
};

static void run_again(uv_idle_t *idle);

static void run_daemon(http_server *server) {
    server->needs_run = false;
    MHD_run(server->daemon);
    /* An idle handle, because a timer of zero would keep the loop from polling. Longer timeouts
     * are served by the sweep. */
    MHD_UNSIGNED_LONG_LONG wait = 0;
    if (server->needs_run || (MHD_get_timeout(server->daemon, &wait) == MHD_YES && wait == 0)) {
        uv_idle_start(&server->again, run_again);
    } else {
        uv_idle_stop(&server->again);
    }
    if (server->stop_deadline > 0 &&
        (server->open_requests == 0 || clock_seconds() > server->stop_deadline + LAST_SECONDS)) {
        uv_stop(&server->loop);
    }
}

static void run_again(uv_idle_t *idle) {
    run_daemon(idle->loop->data);
}

static void on_sockets(uv_poll_t *watch, int error, int events) {
    (void)error;
    (void)events;
    run_daemon(watch->loop->data);
}

static void on_news(uv_async_t *news) {
    exchange_take_news(news->loop->data);
    run_daemon(news->loop->data);
}

static void on_sweep(uv_timer_t *timer) {
    http_server *server = timer->loop->data;
    clients_sweep(server);
    linger_sweep(server, clock_seconds());
    run_daemon(server);
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    http_server *server = handle->loop->data;
    if (server->stop_deadline > 0) {
        log_write(LOG_WARNING, "second signal: cancelling %zu requests", server->open_requests);
        server->stop_deadline = fmin(server->stop_deadline, clock_seconds());
        return;
    }
    /* Requests that have already arrived count as running. */
    run_daemon(server);
    run_daemon(server);
    close(MHD_quiesce_daemon(server->daemon));
    server->stop_deadline = clock_seconds() + server->options.shutdown_seconds;
    log_write(LOG_INFO, "stopping once %zu requests have finished", server->open_requests);
    run_daemon(server);
}

static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text) {
    (void)context;
    (void)connection;
    return strlen(text);
}

/* Only the format is logged: the arguments can quote a header, and so a key. */
static void log_library(void *context, const char *format, va_list arguments) {
    (void)context;
    (void)arguments;
    log_write(LOG_DEBUG, "libmicrohttpd: %.*s", (int)strcspn(format, "%\n"), format);
}

static status start_daemon(task *t, http_server *server, int listener) {
    const http_options *options = &server->options;
    size_t connections = server->runtime->limits[LIMIT_CONNECTIONS];
    connections = connections ? min_size(connections, INT_MAX) + SPARE_CONNECTIONS : INT_MAX;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->tls_certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
                     (options->tls_key ? MHD_USE_TLS : 0);
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, server,
        MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)ceil(fmin(options->client_seconds, 1e6)),
        MHD_OPTION_NOTIFY_CONNECTION, client_notify, server,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, server,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, options->tls_key ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        return fail(t, STATUS_INVALID, "cannot start the HTTP server%s",
                    options->tls_key ? ": tls-cert and tls-key must be a matching pair in PEM, "
                                       "with no passphrase"
                                     : "");
    }
    return STATUS_OK;
}

static status check_uv(task *t, int error) {
    return error < 0 ? fail(t, STATUS_IO, "cannot start the event loop: %s", uv_strerror(error))
                     : STATUS_OK;
}

static status watch_events(task *t, http_server *server) {
    uv_loop_t *loop = &server->loop;
    int sockets = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    TRY(check_uv(t, uv_poll_init(loop, &server->sockets, sockets)));
    TRY(check_uv(t, uv_poll_start(&server->sockets, UV_READABLE, on_sockets)));
    TRY(check_uv(t, uv_async_init(loop, &server->news, on_news)));
    TRY(check_uv(t, uv_idle_init(loop, &server->again)));
    TRY(check_uv(t, uv_timer_init(loop, &server->sweep)));
    TRY(check_uv(t, uv_timer_start(&server->sweep, on_sweep, 0, SWEEP_MILLISECONDS)));
    TRY(check_uv(t, uv_signal_init(loop, &server->terminate)));
    TRY(check_uv(t, uv_signal_start(&server->terminate, on_signal, SIGTERM)));
    TRY(check_uv(t, uv_signal_init(loop, &server->interrupt)));
    return check_uv(t, uv_signal_start(&server->interrupt, on_signal, SIGINT));
}

static void close_handle(uv_handle_t *handle, void *context) {
    (void)context;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

/* No request is open, so no connection is suspended: libmicrohttpd would abort on one. */
static void release_server(void *object) {
    http_server *server = object;
    workers_destroy(server->workers);
    linger_sweep(server, INFINITY);
    uv_walk(&server->loop, close_handle, NULL);
    /* Closing its handles gave the signals their fatal defaults back. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    if (server->daemon) {
        MHD_stop_daemon(server->daemon);
    }
}

status http_server_start(task *t, const http_options *options, int listener, http_server **out) {
    http_server *server = NULL;
    TRY(TASK_NEW(t, server, 1));
    server->options = *options;
    server->runtime = t->runtime;
    server->traffic.started = clock_seconds();
    pthread_mutex_init(&server->lock, NULL);
    STAILQ_INIT(&server->posted);
    TRY(router_build(t, options->tables, &server->traffic));
    TRY(check_uv(t, uv_loop_init(&server->loop)));
    server->loop.data = server;
    TRY(task_defer(t, release_server, server));
    TRY(workers_create(t, &server->workers));
    TRY(start_daemon(t, server, listener));
    *out = server;
    return watch_events(t, server);
}

status http_server_run(task *t, http_server *server) {
    do {
        uv_run(&server->loop, UV_RUN_DEFAULT);
    } while (server->open_requests > 0 && clock_seconds() < server->stop_deadline + LAST_SECONDS);
    if (server->open_requests > 0) {
        return fail(t, STATUS_BUSY, "%zu requests did not stop when cancelled",
                    server->open_requests);
    }
    return STATUS_OK;
}
