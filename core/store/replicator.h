/* How the catalogs hand their writes to a cluster.
 *
 * A task whose runtime has a replicator changes nothing itself. It proposes the change, and returns
 * once its own node has applied it from the log, on a runtime that has none. */
#pragma once

#include "core/base/task.h"

/* The last entry of the log that changed something. An entry counts only if it names the head that
 * it finds, so resends, losers of a race and replays are all void. It is stored. */
typedef struct {
    uint64_t sequence, checksum;
    uint64_t origin; /* the sequence of the entry that made it; zero for a draft */
} log_head;

struct alias_change;
struct collection;
struct snapshot;
struct vector_change;

/* Works out a change without making it. It is called again each time another writer gets in first.
 * An empty body changes nothing. */
typedef status rehearsal(task *t, void *context, log_head *base, span *body);

typedef struct replicator {
    status (*write)(task *t, struct collection *c, rehearsal *rehearse, void *context);

    /* Every node makes the draft, and keeps it until it is installed or the task ends. */
    status (*open_draft)(task *t, const char *name, span layout_bytes, uint64_t version,
                         struct collection **out);
    status (*install)(task *t, struct collection *draft, bool may_replace);
    status (*change_vectors)(task *t, const char *name, const struct vector_change *change,
                             uint64_t *version);
    status (*drop)(task *t, const char *name, bool *existed);
    status (*change_aliases)(task *t, const struct alias_change *changes, size_t count);

    /* Every node keeps the import until the task ends. Slices are numbered from zero. */
    status (*begin_import)(task *t, struct collection *c, bool merges, uint64_t *import);
    status (*reserve_ids)(task *t, struct collection *c, uint64_t import, size_t count,
                          uint64_t *first_id);
    status (*add_slice)(task *t, uint64_t import, size_t number, span slice);
    status (*show_import)(task *t, uint64_t import, struct collection *c, size_t slices);

    status (*put_decoder)(task *t, const char *name, span recording, bool may_replace);
    status (*append_to_decoder)(task *t, const char *name, rehearsal *rehearse, void *context);
    status (*drop_decoder)(task *t, const char *name, bool *existed);

    /* A snapshot that the other shards keep too, for as long as the task. */
    status (*hold_snapshot)(task *t, struct collection *c, const struct snapshot **out);
    /* Whether this is the one node that trains indexes unasked. */
    bool (*is_trainer)(const task *t);
} replicator;

/* For data that only this node of a cluster has. */
static inline const runtime *runtime_for_local(const runtime *own, runtime *room) {
    *room = *own;
    room->replicator = NULL;
    return room;
}
