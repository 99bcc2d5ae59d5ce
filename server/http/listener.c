/* Resolves and binds the address to listen on. */
#include "server/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BACKLOG = 4096, HIGHEST_PORT = 65535 };

static void release_addresses(void *addresses) {
    freeaddrinfo(addresses);
}

static bool is_port(const char *text) {
    return text[0] != '\0' && text[strspn(text, "0123456789")] == '\0' &&
           strtoul(text, NULL, 10) <= HIGHEST_PORT;
}

static status resolve(task *t, const char *address, struct addrinfo **out) {
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !is_port(colon + 1)) {
        return fail(t, STATUS_INVALID, "listen: expected HOST:PORT, got \"%s\"", address);
    }
    size_t bracket = address[0] == '[' && colon[-1] == ']';
    char *host =
        task_copy_text(t, (span){address + bracket, (size_t)(colon - address) - 2 * bracket});
    if (!host) {
        return STATUS_NO_MEMORY;
    }
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(host, colon + 1, &hints, out);
    if (error != 0) {
        return fail(t, STATUS_INVALID, "cannot listen on %s: %s", address, gai_strerror(error));
    }
    return task_defer(t, release_addresses, *out);
}

/* Of a name's addresses, IPv4 is the one that every client can reach. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *addresses) {
    for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
        if (each->ai_family == AF_INET) {
            return each;
        }
    }
    return addresses;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

static void describe(listener *l, socket_address bound) {
    char host[INET6_ADDRSTRLEN] = "";
    bool is_v6 = bound.any.sa_family == AF_INET6;
    inet_ntop(bound.any.sa_family, is_v6 ? (void *)&bound.v6.sin6_addr : &bound.v4.sin_addr, host,
              sizeof host);
    unsigned port = ntohs(is_v6 ? bound.v6.sin6_port : bound.v4.sin_port);
    const char *local = strcmp(host, "0.0.0.0") == 0 ? "127.0.0.1"
                        : strcmp(host, "::") == 0    ? "::1"
                                                     : host;
    l->is_loopback = strcmp(host, "::1") == 0 || strncmp(host, "127.", strlen("127.")) == 0;
    snprintf(l->address, sizeof l->address, is_v6 ? "[%s]:%u" : "%s:%u", host, port);
    snprintf(l->local_address, sizeof l->local_address, is_v6 ? "[%s]:%u" : "%s:%u", local, port);
}

static bool switch_on(int socket, int option) {
    int on = 1;
    return setsockopt(socket, SOL_SOCKET, option, &on, sizeof on) == 0;
}

/* On failure -1, with errno set. */
static int listen_on(const struct sockaddr *address, socklen_t size, bool is_shared) {
    int made = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0 ||
        (switch_on(made, SO_REUSEADDR) && (!is_shared || switch_on(made, SO_REUSEPORT)) &&
         bind(made, address, size) == 0 && listen(made, BACKLOG) == 0)) {
        return made;
    }
    int error = errno;
    close(made);
    errno = error;
    return -1;
}

status listener_resolve(task *t, const char *address, listener *out) {
    struct addrinfo *addresses = NULL;
    socket_address wanted = {.v6 = {0}};
    TRY(resolve(t, address, &addresses));
    out->place = prefer_ipv4(addresses);
    memcpy(&wanted, out->place->ai_addr, min_size(out->place->ai_addrlen, sizeof wanted));
    describe(out, wanted);
    return STATUS_OK;
}

status listener_open(task *t, listener *l) {
    socket_address bound = {.v6 = {0}};
    socklen_t size = sizeof bound;
    /* Not shared yet, so that a second daemon on the port is refused. */
    l->socket = listen_on(l->place->ai_addr, l->place->ai_addrlen, false);
    if (l->socket < 0 || getsockname(l->socket, &bound.any, &size) != 0) {
        return fail(t, STATUS_IO, "cannot listen on %s: %s", l->address, strerror(errno));
    }
    describe(l, bound);
    return STATUS_OK;
}

status listener_share(task *t, int first, int *out) {
    socket_address bound = {.v6 = {0}};
    socklen_t size = sizeof bound;
    if (getsockname(first, &bound.any, &size) != 0 || !switch_on(first, SO_REUSEPORT) ||
        (*out = listen_on(&bound.any, size, true)) < 0) {
        return fail(t, STATUS_IO, "cannot share the port among threads (%s): set http-threads to 1",
                    strerror(errno));
    }
    return STATUS_OK;
}
