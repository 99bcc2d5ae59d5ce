/* Adding to the log. A writer learns what became of an entry by following the log, never from the
 * acknowledgement. Any thread but the follower may call. */
#pragma once

#include "core/cluster/state.h"

/* Returns once NATS has it. */
status log_post(task *t, cluster *cl, const entry *e);
/* Returns once this node has every entry that was acknowledged before the call. */
status log_barrier(task *t, cluster *cl);
/* Returns once this node has applied it, or found it void. */
status log_append(task *t, cluster *cl, const entry *e, bool *has_counted);
status log_check_room(task *t, cluster *cl);

/* Fills in the entry, whose kind and name are set, from what this node holds now. Without a body
 * there is nothing to do. */
typedef status entry_stager(task *t, void *context, entry *e);
/* Stages and appends until an entry counts. A writer that loses queues for a turn, so none starves.
 * `subject` says what the race is for. */
status log_commit(task *t, cluster *cl, uint64_t subject, entry model, entry_stager *stage,
                  void *context);

/* Appends an entry that opens a session, which is ended with the task. It sets the entry's session.
 */
status log_open_session(task *t, cluster *cl, entry *e);

/* With the lock. */
errand *errand_find(cluster *cl, uint64_t id);
