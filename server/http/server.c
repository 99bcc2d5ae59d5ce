/* Starts the loops and the workers that they share, and waits for them to stop. */
#include "core/base/clock.h"
#include "core/base/log.h"
#include "server/http/internal.h"
#include "server/http/listener.h"
#include "server/http/router.h"

static void release_workers(void *crew) {
    workers_destroy(crew);
}

status http_server_start(task *t, const http_options *options, int socket, http_server **out) {
    http_server *server = NULL;
    TRY(TASK_NEW(t, server, 1));
    server->options = *options;
    server->runtime = t->runtime;
    server->traffic.started = clock_seconds();
    server->listening_loops = server->loop_count = max_size(options->loops, 1);
    TRY(task_defer(t, credentials_free, &server->credentials));
    TRY(credentials_install(t, &server->credentials, &options->credentials));
    TRY(router_build(t, options->tables, &server->traffic));
    TRY(TASK_NEW(t, server->loops, server->loop_count));
    for (size_t i = 0; i < server->loop_count; i++) {
        int own = socket;
        TRY(i > 0 ? listener_share(t, socket, &own) : STATUS_OK);
        server->loops[i].server = server;
        TRY(loop_open(t, &server->loops[i], own));
    }
    /* Last, so that they end first: a worker's final act is to wake a loop. */
    server->polling.seconds = options->poll_seconds;
    TRY(workers_create(t, &server->polling, &server->workers));
    TRY(task_defer(t, release_workers, server->workers));
    TRY(workers_create(t, &server->polling, &server->urgent_workers));
    *out = server;
    return task_defer(t, release_workers, server->urgent_workers);
}

void server_reload(http_server *server) {
    task t;
    credentials fresh;
    task_start(&t, server->runtime);
    if (server->options.reload(&t, server->options.reload_context, &fresh) == STATUS_OK &&
        credentials_install(&t, &server->credentials, &fresh) == STATUS_OK) {
        log_write(LOG_INFO, "reloaded the keys and certificates");
    } else {
        log_write(LOG_ERROR, "the reload failed, so the old keys and certificates stay: %s",
                  t.message);
    }
    task_finish(&t);
}

static void *run_on_thread(void *loop) {
    loop_run(loop);
    return NULL;
}

status http_server_run(task *t, http_server *server) {
    for (size_t i = 1; i < server->loop_count; i++) {
        int error =
            pthread_create(&server->loops[i].thread, NULL, run_on_thread, &server->loops[i]);
        if (error != 0) {
            return fail(t, STATUS_NO_MEMORY, "cannot start a thread: %s", strerror(error));
        }
    }
    loop_run(&server->loops[0]);
    size_t stuck = server->loops[0].open_requests;
    for (size_t i = 1; i < server->loop_count; i++) {
        pthread_join(server->loops[i].thread, NULL);
        stuck += server->loops[i].open_requests;
    }
    if (stuck > 0) {
        return fail(t, STATUS_BUSY, "%zu requests did not stop when cancelled", stuck);
    }
    return STATUS_OK;
}
