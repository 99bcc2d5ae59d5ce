/* Snapshots that writes have replaced, kept while any node's reads may ask for them, so that all
 * shards answer a read from the same moment. Any thread may call. */
#pragma once

#include "core/cluster/roster.h"
#include "core/collection/collection.h"

typedef struct snapshot_history snapshot_history;

/* It lives in the task. With one shard it keeps nothing. */
status history_create(task *t, bool is_needed, snapshot_history **out);
void history_clear(snapshot_history *h);

/* Before the entry of this sequence replaces it. */
status history_keep(task *t, snapshot_history *h, const snapshot *s, uint64_t replaced_at);
void history_trim(snapshot_history *h, roster *nodes);
/* The task holds it. NULL if it is not kept. */
status history_find(task *t, snapshot_history *h, uint64_t head, const snapshot **out);

/* The collection's snapshot, which this node's pulses name until the task ends. It is the current
 * one, unless that is from after `as_of` and the one of then is kept. */
status history_pin(task *t, snapshot_history *h, collection *c, uint64_t as_of,
                   const snapshot **out);
/* Adds those to a set whose floor was read before this call. */
void history_list_pins(snapshot_history *h, pin_set *pins);
