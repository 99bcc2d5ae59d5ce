/* What a node holds between one entry and a later one. Sessions are only in memory, so the log is
 * kept from the start of the oldest, and a restart opens them again.
 *
 * Only the follower adds, changes and ends them. It holds the cluster's lock for that, and other
 * threads hold it to read. */
#pragma once

#include <sys/queue.h>

#include "core/base/buffer.h"
#include "core/collection/collection.h"

typedef enum {
    SESSION_FRAGMENTS, /* of one large entry */
    SESSION_TURN,      /* a place in the queue of those who race to change one thing */
    SESSION_DRAFT,
    SESSION_IMPORT
} session_kind;

typedef struct session {
    TAILQ_ENTRY(session) link;
    session_kind kind;
    uint64_t id, owner, first_sequence;
    double opened_at;
    uint64_t subject; /* what a turn is for; the origin or the draft that an import goes into */
    collection *collection;
    bool has_promised_ids;
    uint64_t highest_promised_id;

    /* Only the follower's. */
    task own; /* holds what the session does, and the reason for a failure */
    /* This node could not keep up its part. That matters only if the session comes to count. */
    status failure;
    import *import;
    size_t slices;
    buffer bytes;
} session;

struct cluster;

session *session_find(struct cluster *cl, session_kind kind, uint64_t id);
/* Of what is set in the model, its kind, id, owner, first sequence and subject count. */
status session_open(task *t, struct cluster *cl, session model, session **out);
/* Lets go of what it holds, and keeps the task's message. */
void session_fail(task *t, struct cluster *cl, session *s, status failure);
/* Of any kind. It need not exist. */
void session_end(struct cluster *cl, uint64_t id);
void sessions_end_all(struct cluster *cl);
/* An entry that is read again after a restart is void, so it does not end its session. The owner's
 * reports do: it would resume at `sequence`, so it has finished those that began earlier. */
void sessions_end_before(struct cluster *cl, uint64_t owner, uint64_t sequence);
/* Where a restart would have to begin, if the log has been followed up to `next`. */
uint64_t sessions_first_needed(struct cluster *cl, uint64_t next);
/* Any thread, without the lock. The highest integer id that the collection has, or that is promised
 * to an import into it other than this one. */
status session_highest_id(task *t, struct cluster *cl, collection *c, uint64_t import, bool *found,
                          uint64_t *highest);
