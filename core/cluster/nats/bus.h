/* A connection to one of the NATS servers, which moves to another when that fails. A message
 * arrives at most once for each connection, and may be lost. Any thread may call.
 *
 * Subjects are made of the cluster's name, fixed words and numbers: never of a user's text. */
#pragma once

#include "core/cluster/nats/servers.h"

typedef struct bus bus;

typedef struct {
    span data;         /* not aligned; it lasts only for the call */
    uint64_t sequence; /* of a message from the stream; else zero */
} bus_message;

/* On a thread of the subject's own, which it must not hold up. */
typedef void bus_listener(void *context, const bus_message *message);

typedef struct {
    char text[128];
} subject;

/* The bus lives in the task, and its listeners' contexts must outlast it. `run` is this process's
 * own number. */
status bus_create(task *t, const nats_access *access, const char *cluster_name, uint64_t run,
                  bus **out);
/* For one node's run, or with zero for all. */
subject bus_subject(const bus *b, const char *topic, uint64_t run);
/* Before it connects. */
void bus_listen(bus *b, subject s, bus_listener *receive, void *context);

/* Refuses any server that is unfit or rejects this node. With STATUS_BUSY none answered. */
status bus_connect(task *t, bus *b);
/* From now on it connects again by itself. */
status bus_keep_connected(task *t, bus *b);
/* Moves to another server if one answers, for when this one seems cut off from the rest. */
void bus_change_server(bus *b);
/* No listener is called after this. */
void bus_close(bus *b);
/* The server's address, or NULL while there is no connection. */
const char *bus_server(bus *b);

/* `reply` may be NULL. */
void bus_send(bus *b, const char *to, const char *reply, span data);
/* Sends it again and again until there is an answer, for so many seconds; then STATUS_BUSY. The
 * answer is followed by a NUL. */
status bus_request(task *t, bus *b, const char *to, span data, double seconds, span *answer);
