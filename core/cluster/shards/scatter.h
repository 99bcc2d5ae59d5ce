/* Asking one node of each shard about a vector, at the head of its snapshot. */
#pragma once

#include "core/cluster/calls.h"

static inline cluster *cluster_of_field(const vector_field *field) {
    return (cluster *)((char *)field->shards - offsetof(cluster, shards));
}

static inline size_t shard_count(const vector_field *field) {
    return cluster_of_field(field)->options.shard.count;
}

/* A request that names the field. The side that answers finds its own, at the same head. */
status shard_request(task *t, call_kind kind, const vector_field *field, buffer **out);
status take_field(task *t, call *c, const vector_field **out);

/* One reply for each shard, or a failure that names a shard that is missing. */
status scatter(task *t, const vector_field *field, const buffer *request, wire_reader **replies);
/* With a request for each shard. One that is NULL is not asked. */
status scatter_each(task *t, const vector_field *field, const buffer *const *requests,
                    wire_reader **replies);
