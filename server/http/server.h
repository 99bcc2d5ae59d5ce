/* The HTTP server: loops own the sockets, and worker threads run the handlers. */
#pragma once

#include "server/http/credentials.h"
#include "server/http/request.h"

typedef struct http_server http_server;

typedef struct {
    const route *const *tables; /* ended by NULL */
    /* Optional. It may fail a request that matches no route, in place of the 404 or 405. */
    status (*refuse_unrouted)(task *t, const char *method, const char *path);
    /* Optional. Runs on the worker before each handler, and may fail the request. */
    status (*prepare)(task *t, request *r);
    const services *services;
    size_t loops;
    credentials credentials;
    /* Reads them again, at SIGHUP. */
    status (*reload)(task *t, const void *context, credentials *out);
    const void *reload_context;
    double client_seconds;   /* a client may be silent, or take over its headers */
    double poll_seconds;     /* an idle thread stays awake after a lone request */
    double slow_seconds;     /* a request this long is logged; zero means never */
    double shutdown_seconds; /* running requests get this long after a signal */
} http_options;

/* Takes the listening socket. The server lives in the task, and borrows what the options point to.
 * From here on SIGTERM and SIGINT ask it to stop, and SIGHUP to reload. */
status http_server_start(task *t, const http_options *options, int socket, http_server **out);

/* Serves until a signal has come and the last request has ended. It fails if a handler will not
 * return: the process must then end without finishing the task. */
status http_server_run(task *t, http_server *server);
