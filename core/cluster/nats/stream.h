/* The JetStream stream that holds a cluster's log: making it, adding to it and trimming it. Any
 * thread may call. STATUS_BUSY means that NATS did not answer, or has no quorum. */
#pragma once

#include <stdatomic.h>

#include "core/cluster/nats/bus.h"

typedef struct {
    bus *bus;
    const char *name;
    /* A cut-off server still describes the stream and serves reads. Only an acknowledged message
     * shows that there is a quorum. */
    _Atomic double acknowledged_at;
} log_stream;

typedef struct {
    uint64_t cluster_id;
    size_t shards, replicas;
    uint64_t first, last, bytes;
} stream_facts;

/* STATUS_NOT_FOUND if there is none. */
status stream_describe(task *t, log_stream *s, stream_facts *out);
/* Makes it, unless another node just has. */
status stream_create(task *t, log_stream *s, uint64_t cluster_id, size_t shards);

/* It may be stored more than once, and even after a failure. */
status stream_append(task *t, log_stream *s, span message, uint64_t *sequence);
/* The same, without waiting to hear of it. */
void stream_send(log_stream *s, span message);
bool stream_has_quorum(const log_stream *s);

/* Deletes the messages before this one. */
status stream_trim(task *t, log_stream *s, uint64_t first_kept);

/* NATS sends each message here as it stores it. */
subject stream_echo(const log_stream *s);
/* Asks for some megabytes of messages, from `first` on, to be sent to the subject. */
void stream_fetch(log_stream *s, uint64_t first, size_t count, subject to);
