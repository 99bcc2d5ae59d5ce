/* Closing a socket with unread data resets it, and a client that is still sending then sees a
 * broken pipe in place of the refusal. So a copy of the socket is read to its end. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "server/http/internal.h"

enum { MOST_LINGERERS = 256, SKIP_BYTES = 4 << 20 };

typedef struct lingerer {
    uv_poll_t watch;
    LIST_ENTRY(lingerer) link;
    http_loop *loop;
    int socket;
    double deadline;
} lingerer;

static void release(uv_handle_t *watch) {
    lingerer *l = watch->data;
    close(l->socket);
    memory_free(l);
}

static void end(lingerer *l) {
    LIST_REMOVE(l, link);
    l->loop->lingerer_count--;
    uv_close((uv_handle_t *)&l->watch, release);
}

static void skip_input(uv_poll_t *watch, int error, int events) {
    (void)events;
    lingerer *l = watch->data;
    char unused[64 << 10];
    ssize_t got = 1;
    for (size_t skipped = 0; got > 0 && skipped < SKIP_BYTES; skipped += sizeof unused) {
        got = recv(l->socket, unused, sizeof unused, MSG_DONTWAIT);
    }
    if (error < 0 || got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        end(l);
    }
}

void linger_begin(http_loop *loop, int socket) {
    lingerer *l = loop->lingerer_count < MOST_LINGERERS ? memory_allocate(1, sizeof *l) : NULL;
    if (!l) {
        return;
    }
    *l = (lingerer){.loop = loop,
                    .socket = fcntl(socket, F_DUPFD_CLOEXEC, 0),
                    .deadline = clock_seconds() + DISCARD_SECONDS};
    if (l->socket < 0) {
        memory_free(l);
        return;
    }
    bool is_watched = uv_poll_init(&loop->events, &l->watch, l->socket) == 0;
    l->watch.data = l;
    if (!is_watched) {
        release((uv_handle_t *)&l->watch);
        return;
    }
    uv_poll_start(&l->watch, UV_READABLE, skip_input);
    LIST_INSERT_HEAD(&loop->lingerers, l, link);
    loop->lingerer_count++;
}

void linger_sweep(http_loop *loop, double now) {
    for (lingerer *l = LIST_FIRST(&loop->lingerers), *next; l; l = next) {
        next = LIST_NEXT(l, link);
        if (l->deadline < now) {
            end(l);
        }
    }
}
