/* The listening socket. */
#pragma once

#include <netdb.h>

#include "core/base/task.h"

typedef struct {
    const struct addrinfo *place;
    int socket;
    bool is_loopback;
    char address[96];       /* HOST:PORT; once open, with the port that 0 chose */
    char local_address[96]; /* the same, with loopback in place of "any address" */
} listener;

/* `address` is HOST:PORT, or [HOST]:PORT for IPv6. Nothing is opened yet. */
status listener_resolve(task *t, const char *address, listener *out);
/* The caller owns the socket. */
status listener_open(task *t, listener *l);
/* Another socket on the address of `first`. The kernel spreads new connections over them. */
status listener_share(task *t, int first, int *out);
