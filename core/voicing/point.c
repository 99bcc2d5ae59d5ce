/* Reconciles a stored point with its set. A payload's diagram is the truth, and what a payload
 * lacks is worked out again from its shape. */
#include "core/voicing/query.h"

static const shape *generated_shape(const voicing_set *set, point_id id) {
    return !id.is_uuid && id.low < set->count ? &set->shapes[id.low] : NULL;
}

static bool starts_with_diagram(const fretboard *board, span payload, const shape *s) {
    char diagram[DIAGRAM_BYTES];
    return take_word(&payload, "{\"diagram\":\"") &&
           take_word(&payload, shape_format(board, s, diagram)) && take_word(&payload, "\"");
}

static status find_shape(task *t, const voicing_set *set, const point *p, shape *out, bool *found) {
    const shape *generated = generated_shape(set, p->id);
    *found = generated != NULL;
    *out = generated ? *generated : (shape){0};
    if (p->payload.size == 0 || (generated && starts_with_diagram(&set->board, p->payload, out))) {
        return STATUS_OK;
    }
    const json *payload = NULL;
    TRY(json_parse(t, p->payload, &payload));
    const json *diagram = json_get(payload, "diagram");
    if (diagram) {
        *found = json_type_of(diagram) == JSON_STRING &&
                 shape_parse(t, &set->board, json_text(diagram), out) == STATUS_OK;
    }
    return STATUS_OK;
}

status set_point_keeps_shape(task *t, const set_view *view, uint32_t slot, bool *out) {
    point p = snapshot_point(view->snapshot, slot);
    const shape *generated = generated_shape(view->set, p.id);
    shape s;
    TRY(find_shape(t, view->set, &p, &s, out));
    *out = *out && generated && shape_equals(generated, &s);
    return STATUS_OK;
}

status set_point_shape(task *t, const set_view *view, uint32_t slot, shape *out, bool *found) {
    point p = snapshot_point(view->snapshot, slot);
    return find_shape(t, view->set, &p, out, found);
}

status set_find_shape(task *t, const set_view *view, const shape *s, uint32_t *slot) {
    const voicing_set *set = view->set;
    pitch_set pitches = shape_sound(&set->board, s).pitches;
    *slot = NO_SLOT;
    for (uint32_t i = set->starts[pitches]; i < set->starts[pitches + 1]; i++) {
        if (shape_equals(&set->shapes[set->entries[i].id], s)) {
            *slot = snapshot_find(view->snapshot, point_id_of(set->entries[i].id));
        }
    }
    bool keeps_shape = false;
    TRY(*slot == NO_SLOT ? STATUS_OK : set_point_keeps_shape(t, view, *slot, &keeps_shape));
    *slot = keeps_shape ? *slot : NO_SLOT;
    return STATUS_OK;
}

status set_point_read(task *t, const set_view *view, uint32_t slot, set_point *out) {
    const voicing_set *set = view->set;
    out->point = snapshot_point(view->snapshot, slot);
    out->edited = NULL;
    shape s;
    TRY(find_shape(t, set, &out->point, &s, &out->has_shape));
    buffer *made = NULL;
    TRY(buffer_create(t, &made));
    if (out->has_shape) {
        voicing_study(&set->board, &set->book, &s, &out->voicing);
        voicing_write_payload(made, &out->voicing);
        TRY(buffer_status(t, made));
    }
    span payload = out->point.payload;
    bool is_edited = payload.size > 0 && !span_equals(payload, buffer_span(made));
    return is_edited ? json_parse(t, payload, &out->edited) : STATUS_OK;
}

static void write_voicing(json_writer *w, const voicing *v) {
    voicing_write_facts(w, v);
    voicing_write_harmony(w, v);
    voicing_write_intervals(w, v);
    voicing_write_fingering(w, v);
}

/* The keys that a reply fills in itself. */
static bool is_reserved(const set_point *p, span key, bool searched) {
    return span_equals(key, span_of("id")) || span_equals(key, span_of("score")) ||
           span_equals(key, span_of("cosine")) ||
           (p->has_shape && span_equals(key, span_of("diagram"))) ||
           (searched && voicing_key_depends_on_chord(key));
}

static status parse_voicing(task *t, const voicing *v, const json **out) {
    buffer *text = NULL;
    TRY(buffer_create(t, &text));
    json_writer w = {.out = text};
    json_begin_object(&w);
    write_voicing(&w, v);
    json_end_object(&w);
    TRY(buffer_status(t, text));
    return json_parse(t, buffer_span(text), out);
}

status set_point_write(task *t, json_writer *w, const set_point *p, bool searched) {
    if (!p->edited) {
        if (p->has_shape) {
            write_voicing(w, &p->voicing);
        }
        return STATUS_OK;
    }
    const json *made = NULL;
    const json *first = NULL;
    if (p->has_shape) {
        TRY(parse_voicing(t, &p->voicing, &made));
        TRY(json_children(t, made, &first));
    }
    JSON_EACH (member, first) {
        span key = json_key(member);
        const json *edit = is_reserved(p, key, searched) ? NULL : json_member(p->edited, key);
        json_put_raw(json_name_span(w, key), json_source(edit ? edit : member));
    }
    TRY(json_children(t, p->edited, &first));
    JSON_EACH (member, first) {
        span key = json_key(member);
        if (!is_reserved(p, key, searched) && !json_member(made, key)) {
            json_put_raw(json_name_span(w, key), json_source(member));
        }
    }
    return STATUS_OK;
}
