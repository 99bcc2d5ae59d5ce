#include "server/routes/point_reply.h"

#include "server/routes/fields.h"
#include "server/routes/vector_output.h"

status read_payload_form(task *t, const json *body, point_form *form) {
    const json *node = json_get(body, "with_payload");
    if (!node) {
        return STATUS_OK;
    }
    if (json_type_of(node) == JSON_BOOLEAN) {
        return json_as_bool(t, node, "with_payload", &form->with_payload);
    }
    const json *listed = node;
    selector_mode mode = SELECT_ONLY;
    if (json_type_of(node) != JSON_ARRAY) {
        const json *include = json_get(node, "include");
        const json *exclude = json_get(node, "exclude");
        if (!include == !exclude) {
            return json_refuse(t, node, "with_payload",
                               "a boolean, a list of keys, {include} or {exclude}");
        }
        TRY(json_only_keys(t, node, "with_payload", "include exclude"));
        listed = include ? include : exclude;
        mode = include ? SELECT_ONLY : SELECT_WITHOUT;
    }
    const char *const *paths = NULL;
    size_t count = 0;
    TRY(read_paths(t, listed, "with_payload", &paths, &count));
    form->with_payload = true;
    return payload_selector_create(t, mode, paths, count, &form->selector);
}

static status read_vector_choice(task *t, const json *node, const snapshot *s, point_form *form) {
    if (json_type_of(node) != JSON_ARRAY) {
        return json_as_bool(t, node, "with_vector", &form->with_vectors);
    }
    const char *const *names = NULL;
    size_t count = 0;
    TRY(read_names(t, node, "with_vector", &names, &count));
    TRY(TASK_NEW(t, form->chosen_vectors, snapshot_field_count(s)));
    for (size_t i = 0; i < count; i++) {
        const vector_field *field = NULL;
        TRY(snapshot_field(t, s, names[i], &field));
        form->chosen_vectors[field->index] = true;
    }
    form->with_vectors = count > 0;
    return STATUS_OK;
}

status read_point_form(task *t, const json *body, const snapshot *s, point_form *form) {
    const json *vectors = json_get(body, "with_vector");
    vectors = vectors ? vectors : json_get(body, "with_vectors");
    TRY(read_payload_form(t, body, form));
    return vectors ? read_vector_choice(t, vectors, s, form) : STATUS_OK;
}

static status put_payload(task *t, json_writer *w, span payload, const point_form *form) {
    if (form->selector) {
        return payload_select(t, form->selector, payload, w);
    }
    json_put_raw(w, payload.size > 0 ? payload : span_of("{}"));
    return STATUS_OK;
}

/* One row of cells for each point that has the vector. */
static status gather_shown(task *t, const vector_field *field, point_list points, void **shown,
                           size_t stride) {
    uint32_t *rows = NULL;
    char *cells = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, rows, points.count));
    TRY(TASK_RESERVE(t, cells, points.count * row_bytes(&field->spec)));
    for (size_t i = 0; i < points.count; i++) {
        rows[count] = snapshot_row_of_slot(field->snapshot, field, points.points[i].slot);
        shown[i * stride] =
            rows[count] == NO_ROW ? NULL : cells + count++ * row_bytes(&field->spec);
    }
    return field_read_rows(t, field, rows, count, cells);
}

size_t points_a_block(const snapshot *s, point_list points, const point_form *form) {
    enum { BLOCK_BYTES = 256 << 10, RAGGED_BYTES = 4 << 10 };
    size_t bytes = 0;
    for (size_t i = 0; form->with_vectors && i < snapshot_field_count(s); i++) {
        const vector_spec *spec = &snapshot_field_at(s, i)->spec;
        bytes += spec_is_ragged(spec) ? RAGGED_BYTES : row_bytes(spec);
    }
    size_t count = 1;
    for (size_t held = 0; form->with_vectors && count < points.count && held < BLOCK_BYTES;
         count++) {
        held += bytes + snapshot_point(s, points.points[count - 1].slot).payload.size + 1;
    }
    return count;
}

status point_block_read(task *t, const snapshot *s, point_list points, const point_form *form,
                        point_block *out) {
    size_t fields = form->with_vectors ? snapshot_field_count(s) : 0;
    *out = (point_block){s, points, form, NULL};
    TRY(TASK_NEW(t, out->vectors, points.count * fields));
    for (size_t i = 0; i < fields; i++) {
        bool is_chosen = !form->chosen_vectors || form->chosen_vectors[i];
        TRY(is_chosen ? gather_shown(t, snapshot_field_at(s, i), points, out->vectors + i, fields)
                      : STATUS_OK);
    }
    return STATUS_OK;
}

/* The unnamed vector by itself is a bare array; anything else is an object. */
static status put_vectors(task *t, json_writer *w, const snapshot *s, void *const *vectors) {
    size_t shown = 0;
    size_t last = 0;
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        shown += vectors[i] != NULL;
        last = vectors[i] ? i : last;
    }
    if (shown == 1 && snapshot_field_at(s, last)->spec.name[0] == '\0') {
        return put_vector(t, w, &snapshot_field_at(s, last)->spec, vectors[last]);
    }
    json_begin_object(w);
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_spec *spec = &snapshot_field_at(s, i)->spec;
        TRY(vectors[i] ? put_vector(t, json_name(w, spec->name), spec, vectors[i]) : STATUS_OK);
    }
    json_end_object(w);
    return STATUS_OK;
}

status put_point_members(task *t, json_writer *w, const point_block *block, size_t index) {
    const snapshot *s = block->snapshot;
    const point_form *form = block->form;
    scored_point shown = block->points.points[index];
    task_mark mark = task_take_mark(t);
    point p = snapshot_point(s, shown.slot);
    json_put_point_id(json_name(w, "id"), p.id);
    if (form->with_score) {
        json_put_u64(json_name(w, "version"), p.version);
        json_put_float(json_name(w, "score"), shown.score);
    }
    if (form->with_payload) {
        TRY(put_payload(t, json_name(w, "payload"), p.payload, form));
    }
    if (form->with_vectors) {
        TRY(put_vectors(t, json_name(w, "vector"), s,
                        block->vectors + index * snapshot_field_count(s)));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status put_point(task *t, json_writer *w, const snapshot *s, scored_point shown,
                 const point_form *form) {
    point_block one;
    task_mark mark = task_take_mark(t);
    TRY(point_block_read(t, s, (point_list){&shown, 1}, form, &one));
    json_begin_object(w);
    TRY(put_point_members(t, w, &one, 0));
    json_end_object(w);
    task_rewind(t, mark);
    return STATUS_OK;
}

void put_update_result(json_writer *w, uint64_t version) {
    json_begin_object(w);
    json_put_u64(json_name(w, "operation_id"), version);
    json_put_string(json_name(w, "status"), "completed");
    json_end_object(w);
}
