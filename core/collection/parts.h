/* What a collection keeps beside its points, loaded from the parts of its file. */
#pragma once

#include "core/collection/options.h"
#include "core/segment/snapshot_state.h"

/* Where a part's object is kept. STATUS_DAMAGED if a collection can have no such part. */
status parts_place_of(task *t, collection_parts *parts, const layout *l, size_t part,
                      shared ***out);
/* For a part that has a place. The caller owns the result, which is NULL for empty bytes. */
status part_load(task *t, const attachment_types types, const layout *l, size_t part, span bytes,
                 shared **out);
void parts_free(collection_parts *parts, const layout *l);

/* The payload schema with one key's schema set, or removed if that is empty. */
status schema_with_key(task *t, span declared, const char *key, span schema, span *out);
