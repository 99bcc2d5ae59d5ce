/* What an index of a sharded vector is trained on. The hash of the ids makes a node's own rows a
 * random sample of all. But where those are few, rows are gathered from every shard. */
#pragma once

#include "core/collection/collection.h"

/* How many would be gathered. Zero if the node's own will do. */
size_t training_sample_rows(const vector_field *field);
/* The only vector of a draft, which the task holds. */
status training_sample_gather(task *t, collection *c, size_t field, const vector_field **out);
