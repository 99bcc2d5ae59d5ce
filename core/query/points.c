#include "core/query/points.h"

#include "core/query/gather.h"

status points_find(task *t, const snapshot *s, point_id id, uint32_t *slot) {
    *slot = snapshot_find(s, id);
    if (*slot == NO_SLOT) {
        char text[POINT_ID_TEXT_BYTES];
        return fail(t, STATUS_NOT_FOUND, "No point with id %s found", point_id_format(id, text));
    }
    return STATUS_OK;
}

status points_count(task *t, const snapshot *s, const filter *wanted, size_t *count) {
    const uint64_t *passing = NULL;
    *count = snapshot_point_count(s);
    return wanted ? filter_slots(t, s, wanted, &passing, count) : STATUS_OK;
}

status points_vector(task *t, const snapshot *s, const vector_field *field, point_id id,
                     const void **cells) {
    scored_point found = {0};
    TRY(points_find(t, s, id, &found.slot));
    if (snapshot_row_of_slot(s, field, found.slot) == NO_ROW) {
        char text[POINT_ID_TEXT_BYTES];
        return fail(t, STATUS_NOT_FOUND, "point %s has no vector named `%s`",
                    point_id_format(id, text), field->spec.name);
    }
    matrix vector;
    TRY(gather_vectors(t, s, field, (point_list){&found, 1}, &vector));
    *cells = vector.data;
    return STATUS_OK;
}

status points_with_vector(task *t, const snapshot *s, const vector_field *field,
                          const filter *wanted, point_list *out) {
    query_node all = {QUERY_ID_ORDER, SIZE_MAX, wanted, .id_order.is_scroll = true};
    point_list *listed = NULL;
    TRY(query_run(t, s, &all, 1, &listed));
    *out = (point_list){listed->points, 0};
    for (size_t i = 0; i < listed->count; i++) {
        if (snapshot_row_of_slot(s, field, listed->points[i].slot) != NO_ROW) {
            out->points[out->count++] = listed->points[i];
        }
    }
    return STATUS_OK;
}
