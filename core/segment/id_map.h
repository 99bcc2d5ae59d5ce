/* From an id to its newest slot in the tail: open addressing over slot numbers, with the ids left
 * in the slots. The caller does any locking. */
#pragma once

#include "core/segment/slot.h"

/* A zeroed one is empty, and has no room. */
typedef struct {
    uint32_t *buckets;
    size_t capacity; /* a power of two */
    uint64_t seed;
} id_map;

bool id_map_has_room(const id_map *map, size_t slot_count);
/* A map of the first `slot_count` slots, with room for `room`. The caller frees it. */
status id_map_build(task *t, const stable_array *slots, size_t slot_count, size_t room,
                    id_map *out);
void id_map_free(id_map *map);

uint32_t id_map_find(const id_map *map, const stable_array *slots, point_id id);
/* NO_SLOT removes the id, which must be the one added last. */
void id_map_put(id_map *map, const stable_array *slots, point_id id, uint32_t slot);
