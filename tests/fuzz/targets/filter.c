/* The input is a filter, and then a payload on each further line. Both ways of evaluating the
 * filter must agree. */
#include "core/base/bitmap.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_POINTS = 16 };

static span take_line(span *text) {
    const char *end = memchr(text->data, '\n', text->size);
    span line = {text->data, end ? (size_t)(end - text->data) : text->size};
    *text = span_after(*text, line.size + (end != NULL));
    return line;
}

static status add_points(task *t, collection *c, void *context) {
    static const float one = 1;
    static const void *const vectors[] = {&one};
    span *lines = context;
    point_input points[MOST_POINTS] = {{.vectors = vectors}};
    edit upsert = {.kind = EDIT_UPSERT, .points = points, .point_count = 1};
    while (lines->size > 0 && upsert.point_count < MOST_POINTS) {
        const json *payload = NULL;
        if (json_parse(t, take_line(lines), &payload) == STATUS_OK &&
            json_type_of(payload) == JSON_OBJECT && !json_holds_non_finite(payload)) {
            point_id id = point_id_of(upsert.point_count);
            points[upsert.point_count++] = (point_input){id, json_source(payload), vectors};
        }
    }
    return collection_edit(t, c, &upsert, 1, &(uint64_t){0});
}

static status take_snapshot(task *t, span payloads, const snapshot **out) {
    vector_spec spec = {"", DISTANCE_DOT, .size = 1};
    const char *folder = NULL;
    catalog *cat = NULL;
    collection *c = NULL;
    TRY(fuzz_catalog(t, &folder, &cat));
    TRY(catalog_create(t, cat, &(collection_plan){"c", &spec, 1, add_points, &payloads}));
    TRY(catalog_find(t, cat, "c", &c));
    return collection_snapshot(t, c, out);
}

status fuzz_filter(task *t, span input) {
    const json *node = NULL;
    const filter *f = NULL;
    TRY(json_parse(t, take_line(&input), &node));
    TRY(filter_parse(t, node, &f));

    const snapshot *s = NULL;
    const uint64_t *bits = NULL;
    size_t passed = 0;
    require(take_snapshot(t, input, &s) == STATUS_OK);
    TRY(filter_slots(t, s, f, &bits, &passed));

    uint32_t slots[MOST_POINTS];
    size_t kept = snapshot_slot_count(s);
    for (uint32_t slot = 0; slot < kept; slot++) {
        slots[slot] = slot;
    }
    TRY(filter_keep(t, s, f, slots, &kept));
    require(kept == passed);
    for (size_t i = 0; i < kept; i++) {
        require(bitmap_get(bits, slots[i]));
    }
    return STATUS_OK;
}
