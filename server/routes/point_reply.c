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

static uint32_t shown_row(const snapshot *s, uint32_t slot, const point_form *form, size_t index) {
    bool is_chosen = !form->chosen_vectors || form->chosen_vectors[index];
    return is_chosen ? snapshot_row_of_slot(s, snapshot_field_at(s, index), slot) : NO_ROW;
}

/* The unnamed vector by itself is a bare array; anything else is an object. */
static status put_vectors(task *t, json_writer *w, const snapshot *s, uint32_t slot,
                          const point_form *form) {
    size_t shown = 0;
    const vector_field *last = NULL;
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        if (shown_row(s, slot, form, i) != NO_ROW) {
            shown++;
            last = snapshot_field_at(s, i);
        }
    }
    if (shown == 1 && last->spec.name[0] == '\0') {
        return put_vector(t, w, last, shown_row(s, slot, form, last->index));
    }
    json_begin_object(w);
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i);
        uint32_t row = shown_row(s, slot, form, i);
        if (row != NO_ROW) {
            TRY(put_vector(t, json_name(w, field->spec.name), field, row));
        }
    }
    json_end_object(w);
    return STATUS_OK;
}

status put_point_members(task *t, json_writer *w, const snapshot *s, scored_point shown,
                         const point_form *form) {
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
        TRY(put_vectors(t, json_name(w, "vector"), s, shown.slot, form));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status put_point(task *t, json_writer *w, const snapshot *s, scored_point shown,
                 const point_form *form) {
    json_begin_object(w);
    TRY(put_point_members(t, w, s, shown, form));
    json_end_object(w);
    return STATUS_OK;
}

void put_update_result(json_writer *w, uint64_t version) {
    json_begin_object(w);
    json_put_u64(json_name(w, "operation_id"), version);
    json_put_string(json_name(w, "status"), "completed");
    json_end_object(w);
}
