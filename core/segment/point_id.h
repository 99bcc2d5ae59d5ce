/* An unsigned 64-bit integer or a UUID. Integers sort before UUIDs. */
#pragma once

#include "core/base/random.h"
#include "core/json/json.h"
#include "core/json/writer.h"

typedef struct {
    uint64_t high, low; /* an integer is in `low` */
    bool is_uuid;
} point_id;

enum { POINT_ID_TEXT_BYTES = 37 };

static inline point_id point_id_of(uint64_t number) {
    return (point_id){.low = number};
}

static inline int point_id_compare(point_id a, point_id b) {
    if (a.is_uuid != b.is_uuid) {
        return a.is_uuid ? 1 : -1;
    }
    if (a.high != b.high) {
        return a.high < b.high ? -1 : 1;
    }
    return (a.low > b.low) - (a.low < b.low);
}

/* Clients choose the ids, so the seed is one that they cannot guess. Segments store this hash. */
static inline uint64_t point_id_hash(point_id id, uint64_t seed) {
    return mix_bits(id.low + mix_bits(id.high + seed));
}

/* With or without its hyphens, in braces, or as a URN. */
bool point_id_parse_uuid(span text, point_id *out);
/* Digits, or a UUID. */
status point_id_parse(task *t, span text, point_id *out);
status point_id_from_json(task *t, const json *node, point_id *out);
/* Returns `text`. */
const char *point_id_format(point_id id, char text[POINT_ID_TEXT_BYTES]);
void json_put_point_id(json_writer *w, point_id id);
