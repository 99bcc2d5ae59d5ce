/* A bucket holds its slot's number plus one. The bits above that keep some of the id's hash, so a
 * probe seldom reads a slot that it does not want. */
#include "core/segment/id_map.h"

#include "core/base/memory.h"
#include "core/base/random.h"

enum { LEAST_CAPACITY = 64 };

typedef struct {
    uint32_t *bucket;
    uint32_t tag;
} probe;

static uint32_t number_mask(const id_map *map) {
    return (uint32_t)min_size(map->capacity - 1, UINT32_MAX);
}

/* The id's bucket, or the empty one that it would take. */
static probe locate(const id_map *map, const stable_array *slots, point_id id) {
    uint64_t hash = point_id_hash(id, map->seed);
    uint32_t mask = number_mask(map);
    uint32_t tag = (uint32_t)(hash >> 32) & ~mask;
    for (size_t at = hash;; at++) {
        uint32_t *bucket = &map->buckets[at & (map->capacity - 1)];
        if (*bucket == 0 ||
            ((*bucket & ~mask) == tag &&
             point_id_compare(slot_id(slot_at(slots, (*bucket & mask) - 1)), id) == 0)) {
            return (probe){bucket, tag};
        }
    }
}

bool id_map_has_room(const id_map *map, size_t slot_count) {
    return slot_count <= map->capacity / 4 * 3;
}

status id_map_build(task *t, const stable_array *slots, size_t slot_count, size_t room,
                    id_map *out) {
    *out = (id_map){.capacity = LEAST_CAPACITY, .seed = random_unique()};
    while (!id_map_has_room(out, room)) {
        out->capacity *= 2;
    }
    out->buckets = memory_allocate_zeroed(out->capacity, sizeof *out->buckets);
    if (!out->buckets) {
        return fail_memory(t);
    }
    for (uint32_t slot = 0; slot < slot_count; slot++) {
        id_map_put(out, slots, slot_id(slot_at(slots, slot)), slot);
    }
    return STATUS_OK;
}

void id_map_free(id_map *map) {
    memory_free(map->buckets);
}

uint32_t id_map_find(const id_map *map, const stable_array *slots, point_id id) {
    return map->capacity ? (*locate(map, slots, id).bucket & number_mask(map)) - 1 : NO_SLOT;
}

void id_map_put(id_map *map, const stable_array *slots, point_id id, uint32_t slot) {
    probe found = locate(map, slots, id);
    *found.bucket = slot == NO_SLOT ? 0 : found.tag | (slot + 1);
}
