/* One thread's libmicrohttpd on its libuv loop, and its graceful stop. The library's own epoll
 * thread is not used, because that stalls when exactly 128 events arrive together. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "server/http/internal.h"

enum {
    SWEEP_MILLISECONDS = 100,
    /* How long cancelled handlers get to return, at shutdown. */
    LAST_SECONDS = 10
};

static void run_again(uv_idle_t *idle);
static void on_sweep(uv_timer_t *timer);

static bool is_resting(const http_loop *loop) {
    return loop->quiet_sweeps > SWEEPS_BETWEEN_IDLE_CHECKS;
}

static void keep_sweeping(http_loop *loop) {
    if (is_resting(loop)) {
        uv_timer_start(&loop->sweep, on_sweep, SWEEP_MILLISECONDS, SWEEP_MILLISECONDS);
    }
    loop->quiet_sweeps = 0;
}

/* With nothing to watch, the loop sleeps until an idle connection is due to be cut. */
static void rest_if_quiet(http_loop *loop) {
    if (loop->open_requests > 0 || loop->lingerer_count > 0) {
        keep_sweeping(loop);
        return;
    }
    loop->quiet_sweeps++;
    if (is_resting(loop)) {
        double seconds = fmax(clients_next_deadline(loop) - clock_seconds(), 0);
        /* libuv saturates a timeout of UINT64_MAX, and so never fires it. */
        uint64_t wait = seconds < 1e9 ? (uint64_t)(seconds * 1e3) + SWEEP_MILLISECONDS : UINT64_MAX;
        uv_timer_start(&loop->sweep, on_sweep, wait, 0);
    }
}

static bool has_stopped(const http_loop *loop) {
    return loop->stop_deadline > 0 &&
           (loop->open_requests == 0 || clock_seconds() > loop->stop_deadline + LAST_SECONDS);
}

static void run_daemon(http_loop *loop) {
    loop->needs_run = false;
    MHD_run(loop->daemon);
    /* An idle handle, because a timer of zero would keep the loop from polling. Longer timeouts
     * are served by the sweep. */
    MHD_UNSIGNED_LONG_LONG wait = 0;
    if (loop->needs_run || loop->poll_deadline > 0 ||
        (MHD_get_timeout(loop->daemon, &wait) == MHD_YES && wait == 0)) {
        uv_idle_start(&loop->again, run_again);
    } else {
        uv_idle_stop(&loop->again);
    }
    if (has_stopped(loop)) {
        uv_stop(&loop->events);
    }
}

static void run_again(uv_idle_t *idle) {
    http_loop *loop = idle->loop->data;
    if (!polling_goes_on(&loop->server->polling, loop->poll_deadline)) {
        loop->poll_deadline = 0;
    }
    keep_sweeping(loop);
    run_daemon(loop);
}

static void on_sockets(uv_poll_t *watch, int error, int events) {
    (void)error;
    (void)events;
    keep_sweeping(watch->loop->data);
    run_daemon(watch->loop->data);
}

static void on_news(uv_async_t *news) {
    exchange_take_news(news->loop->data);
    run_daemon(news->loop->data);
}

static void on_sweep(uv_timer_t *timer) {
    http_loop *loop = timer->loop->data;
    clients_sweep(loop);
    if (loop->stop_deadline > 0 && clock_seconds() > loop->stop_deadline) {
        clients_cut_all(loop);
    }
    linger_sweep(loop, clock_seconds());
    run_daemon(loop);
    rest_if_quiet(loop);
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    http_loop *loop = handle->loop->data;
    if (loop->stop_deadline > 0) {
        loop->stop_deadline = fmin(loop->stop_deadline, clock_seconds());
        return;
    }
    keep_sweeping(loop);
    /* Requests that have already arrived count as running. */
    run_daemon(loop);
    run_daemon(loop);
    close(MHD_quiesce_daemon(loop->daemon));
    loop->stop_deadline = clock_seconds() + loop->server->options.shutdown_seconds;
    if (--loop->server->listening_loops == 0) {
        log_write(LOG_INFO, "stopping once running requests end; a second signal cancels them");
    }
    run_daemon(loop);
}

static void on_hang_up(uv_signal_t *handle, int number) {
    (void)number;
    memory_set_overdraft(OVERDRAFT_BYTES);
    server_reload(((http_loop *)handle->loop->data)->server);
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

static status start_daemon(task *t, http_loop *loop, int listener) {
    const http_options *options = &loop->server->options;
    size_t connections = loop->server->runtime->limits[LIMIT_CONNECTIONS];
    connections = connections ? min_size(connections, INT_MAX) + SPARE_CONNECTIONS : INT_MAX;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->credentials.tls_certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->credentials.tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
                     (options->credentials.tls_key ? MHD_USE_TLS : 0);
    /* clang-format off */
    loop->daemon = MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, loop,
        MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)ceil(fmin(options->client_seconds, 1e6)),
        MHD_OPTION_NOTIFY_CONNECTION, client_notify, loop,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, loop,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, options->credentials.tls_key ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    /* clang-format on */
    if (!loop->daemon) {
        return fail(t, STATUS_IO, "cannot start the HTTP server");
    }
    return STATUS_OK;
}

static status check_uv(task *t, int error) {
    return error < 0 ? fail(t, STATUS_IO, "cannot start the event loop: %s", uv_strerror(error))
                     : STATUS_OK;
}

static status watch_events(task *t, http_loop *loop) {
    uv_loop_t *events = &loop->events;
    int sockets = MHD_get_daemon_info(loop->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    TRY(check_uv(t, uv_poll_init(events, &loop->sockets, sockets)));
    TRY(check_uv(t, uv_poll_start(&loop->sockets, UV_READABLE, on_sockets)));
    TRY(check_uv(t, uv_async_init(events, &loop->news, on_news)));
    TRY(check_uv(t, uv_idle_init(events, &loop->again)));
    TRY(check_uv(t, uv_timer_init(events, &loop->sweep)));
    TRY(check_uv(t, uv_timer_start(&loop->sweep, on_sweep, 0, SWEEP_MILLISECONDS)));
    TRY(check_uv(t, uv_signal_init(events, &loop->terminate)));
    TRY(check_uv(t, uv_signal_start(&loop->terminate, on_signal, SIGTERM)));
    if (loop == loop->server->loops) {
        TRY(check_uv(t, uv_signal_init(events, &loop->hang_up)));
        TRY(check_uv(t, uv_signal_start(&loop->hang_up, on_hang_up, SIGHUP)));
    }
    TRY(check_uv(t, uv_signal_init(events, &loop->interrupt)));
    return check_uv(t, uv_signal_start(&loop->interrupt, on_signal, SIGINT));
}

static void close_handle(uv_handle_t *handle, void *context) {
    (void)context;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

/* No request is open, so no connection is suspended: libmicrohttpd would abort on one. */
static void release_loop(void *object) {
    http_loop *loop = object;
    linger_sweep(loop, INFINITY);
    uv_walk(&loop->events, close_handle, NULL);
    /* Closing its handles gave the signals their fatal defaults back. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    uv_run(&loop->events, UV_RUN_DEFAULT);
    uv_loop_close(&loop->events);
    if (loop->daemon) {
        MHD_stop_daemon(loop->daemon);
    }
}

status loop_open(task *t, http_loop *loop, int listener) {
    pthread_mutex_init(&loop->lock, NULL);
    STAILQ_INIT(&loop->posted);
    TRY(check_uv(t, uv_loop_init(&loop->events)));
    loop->events.data = loop;
    TRY(task_defer(t, release_loop, loop));
    TRY(start_daemon(t, loop, listener));
    return watch_events(t, loop);
}

void loop_run(http_loop *loop) {
    while (!has_stopped(loop)) {
        uv_run(&loop->events, UV_RUN_DEFAULT);
    }
    /* Idle clients must not wait on this loop while the others finish. */
    clients_cut_all(loop);
}
