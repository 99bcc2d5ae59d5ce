/* What each kind of entry does. Every node must come to the same verdict on an entry, so a verdict
 * depends only on the log before it. Only the follower calls. */
#pragma once

#include "core/cluster/state.h"

typedef struct {
    cluster *cluster;
    entry entry;
    wire_reader body;
    uint64_t first_sequence, sequence; /* of its first and last fragments */
    uint64_t writer, id;

    bool has_counted;
    bool is_replayed; /* so it is void now, whether or not it once counted */
    status refusal;   /* for its writer, with the reason in the task */
    bool must_replay; /* after a failure: a session has to be built again from the log */
} application;

/* A failure is this node's own, and the entry must be tried again. STATUS_DAMAGED means that this
 * node's data is not what the log has made. */
status apply_entry(task *t, application *a);
