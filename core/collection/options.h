#pragma once

#include "core/segment/attachment.h"
#include "core/segment/layout.h"

/* The type of each kind of attachment; NULL for one that this program cannot read. */
typedef const attachment_type *attachment_types[ATTACHMENT_COUNT];

struct collection;
struct index_trainer;

/* How indexes come to be trained without being asked for. Zeroed, they never are. */
typedef struct {
    size_t auto_points; /* the setting auto-index */
    /* Runs in the background once a collection's indexes are up to date. A failure is retried. */
    status (*tend)(task *t, struct index_trainer *trainer, struct collection *c);
    struct index_trainer *trainer;
} index_policy;

/* What all the collections of a data folder share. */
typedef struct {
    const char *folder;
    attachment_types attachments;
    index_policy indexing;
    shard shard; /* that this node of a cluster holds */
    const struct shard_functions *shards;
} catalog_options;
