/* A collection's work in the background: sealing and merging on one thread that all collections
 * share, and bringing its indexes up to date on another. */
#pragma once

#include "core/base/work_queue.h"
#include "core/collection/writer.h"

typedef struct {
    work_queue *compactions, *indexing;
} upkeep_queues;

typedef struct {
    writer *writer;
    const upkeep_queues *queues;
    queued_work compaction, indexing;
    /* With the writer lock. */
    bool is_allowed, is_merge_due;
    bool is_compacting; /* queued or running */
    uint64_t seen_snapshot, seen_generation;
    /* Any thread. */
    atomic_bool is_behind;
    _Atomic double retry_seconds; /* zero unless the last compaction failed */
    _Atomic status failure;       /* of the last compaction, unless it was called off */
} upkeep;

void upkeep_start(upkeep *u, writer *w, const upkeep_queues *queues);
/* With the writer lock: queues what is due. */
void upkeep_consider(upkeep *u);
/* Not with the writer lock. Forbidding it ends what is running. */
void upkeep_allow(upkeep *u, bool is_allowed);
bool upkeep_is_pending(upkeep *u);
/* Any thread. Why the last compaction failed, as a literal; NULL if it did not. */
const char *upkeep_stall(const upkeep *u);

/* Before a write: waits a little while merging is behind. It never fails the write. */
void upkeep_pace(task *t, upkeep *u);

/* What the background does, now and on this thread. With `all`, it leaves one segment and no log.
 */
status upkeep_compact(task *t, upkeep *u, bool all);
/* Stores what the indexes have encoded so far, and deletes the files that none uses. */
status upkeep_save_indexes(task *t, upkeep *u);
