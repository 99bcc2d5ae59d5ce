#include "server/routes/voicing_reply.h"

#include "core/voicing/drawing.h"

static void write_chord(json_writer *w, const chord *c) {
    char text[SYMBOL_BYTES];
    json_put_string(json_name(w, "chord"), chord_format(c, text));
    json_put_string(json_name(w, "root"), chord_note_name(c, c->root));
    json_put_string(json_name(w, "quality"), quality_name(c->degrees, text));
    json_put_string(json_name(w, "bass"), c->bass == NO_PITCH ? NULL : chord_note_name(c, c->bass));
    json_begin_array(json_name(w, "notes"));
    for (degree_set rest = c->degrees; rest; rest &= rest - 1) {
        json_put_string(w, chord_note_name(c, (c->root + degree_interval(rest)) % OCTAVE));
    }
    json_end_array(w);
    json_begin_array(json_name(w, "intervals"));
    for (degree_set rest = c->degrees; rest; rest &= rest - 1) {
        json_put_string(w, degree_label(rest));
    }
    json_end_array(w);
}

static void write_parsed(json_writer *w, const fretboard *board, const voicing_query *query) {
    char text[SYMBOL_BYTES];
    json_begin_object(w);
    if (query->progression.count > 0) {
        json_begin_array(json_name(w, "chords"));
        for (size_t i = 0; i < query->progression.count; i++) {
            json_put_string(w, chord_format(&query->progression.chords[i], text));
        }
        json_end_array(w);
    } else if (query->by_chord) {
        write_chord(w, &query->chord);
    } else {
        json_put_string(json_name(w, "like"), shape_format(board, &query->like, text));
    }
    if (query->by_chord) {
        json_put_string(json_name(w, "style"), query->style == STYLE_JAZZ ? "jazz" : "open");
    }
    conditions_write(json_name(w, "filters"), &query->where);
    json_begin_array(json_name(w, "ignored"));
    for (size_t i = 0; i < query->ignored_count; i++) {
        json_put_span(w, query->ignored[i]);
    }
    json_end_array(w);
    json_end_object(w);
}

/* Leaves the list of voicings open. */
static json_writer *begin_answer(const inquiry *in, const voicing_query *query) {
    json_writer *w = reply_result(in->r);
    json_begin_object(w);
    write_parsed(json_name(w, "parsed"), &in->view.set->board, query);
    json_begin_array(json_name(w, "voicings"));
    return w;
}

static buffer *reply_text(request *r) {
    return reply_bytes(r, "text/plain; charset=utf-8");
}

/* The user's words go through the JSON writer, which escapes what a terminal would obey. */
static void end_heading(buffer *out, const voicing_query *query) {
    buffer_append_text(out, query->style == STYLE_JAZZ ? " in jazz style" : "");
    if (conditions_any(&query->where)) {
        buffer_append_text(out, " with ");
        conditions_write(&(json_writer){.out = out}, &query->where);
    }
    for (size_t i = 0; i < query->ignored_count; i++) {
        buffer_append_text(out, i == 0 ? "\nignored: " : " ");
        json_put_span(&(json_writer){.out = out}, query->ignored[i]);
    }
    buffer_append_text(out, "\n");
}

static status read_hit(task *t, const inquiry *in, const voicing_query *query, voicing_hit found,
                       set_point *out) {
    TRY(set_point_read(t, &in->view, found.slot, out));
    return query->by_chord ? voicing_hear_as(t, &out->voicing, &query->chord) : STATUS_OK;
}

static status hits_as_json(task *t, const inquiry *in, const voicing_query *query,
                           const voicing_hit *hits, size_t count) {
    json_writer *w = begin_answer(in, query);
    for (size_t i = 0; i < count; i++) {
        task_mark mark = task_take_mark(t);
        set_point p;
        TRY(read_hit(t, in, query, hits[i], &p));
        json_begin_object(w);
        json_put_point_id(json_name(w, "id"), p.point.id);
        json_put_float(json_name(w, "score"), hits[i].score);
        if (!query->by_chord) {
            json_put_float(json_name(w, "cosine"), hits[i].cosine);
        }
        TRY(set_point_write(t, w, &p, query->by_chord));
        json_end_object(w);
        task_rewind(t, mark);
        TRY(reply_flush(t, in->r));
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

static status hits_as_text(task *t, const inquiry *in, const voicing_query *query,
                           const voicing_hit *hits, size_t count) {
    buffer *out = reply_text(in->r);
    char text[SYMBOL_BYTES];
    buffer_printf(out, "%zu voicing%s %s %s", count, count == 1 ? "" : "s",
                  query->by_chord ? "of" : "like",
                  query->by_chord ? chord_format(&query->chord, text)
                                  : shape_format(&in->view.set->board, &query->like, text));
    end_heading(out, query);
    for (size_t i = 0; i < count; i++) {
        task_mark mark = task_take_mark(t);
        set_point p;
        TRY(read_hit(t, in, query, hits[i], &p));
        if (p.has_shape) {
            buffer_append_text(out, "\n");
            draw_text_box(out, &p.voicing, in->left_handed);
        } else {
            char id[POINT_ID_TEXT_BYTES];
            buffer_printf(out, "\npoint %s has no diagram\n", point_id_format(p.point.id, id));
        }
        task_rewind(t, mark);
        TRY(reply_flush(t, in->r));
    }
    return STATUS_OK;
}

status reply_voicings(task *t, const inquiry *in, const voicing_query *query,
                      const voicing_hit *hits, size_t count) {
    return (in->as_text ? hits_as_text : hits_as_json)(t, in, query, hits, count);
}

/* Members of an open object, for a voicing whose point is in `slot`, or that has none. */
static status write_voicing(task *t, json_writer *w, const set_view *view, uint32_t slot,
                            const voicing *v, bool has_chord) {
    set_point stored = {.has_shape = true};
    if (slot == NO_SLOT) {
        json_put_null(json_name(w, "id"));
    } else {
        TRY(set_point_read(t, view, slot, &stored));
        json_put_point_id(json_name(w, "id"), stored.point.id);
    }
    stored.voicing = *v;
    return set_point_write(t, w, &stored, has_chord);
}

static status read_step(task *t, const inquiry *in, const voicing_query *query,
                        const progression_path *path, size_t at, voicing *out) {
    const voicing_set *set = in->view.set;
    voicing_study(&set->board, &set->book, &path->steps[at].shape, out);
    return voicing_hear_as(t, out, &query->progression.chords[at]);
}

static status path_as_json(task *t, const inquiry *in, const voicing_query *query,
                           const progression_path *path) {
    json_writer *w = begin_answer(in, query);
    for (size_t at = 0; at < query->progression.count; at++) {
        voicing v;
        TRY(read_step(t, in, query, path, at, &v));
        json_begin_object(w);
        TRY(write_voicing(t, w, &in->view, path->steps[at].slot, &v, true));
        json_put_float(json_name(w, "score"), ease_of_cost(path->steps[at].cost));
        json_end_object(w);
    }
    json_end_array(w);
    json_put_i64(json_name(w, "movement"), path->movement);
    json_end_object(w);
    return STATUS_OK;
}

static status path_as_text(task *t, const inquiry *in, const voicing_query *query,
                           const progression_path *path) {
    buffer *out = reply_text(in->r);
    for (size_t at = 0; at < query->progression.count; at++) {
        char symbol[SYMBOL_BYTES];
        buffer_printf(out, "%s%s", at > 0 ? " " : "",
                      chord_format(&query->progression.chords[at], symbol));
    }
    end_heading(out, query);
    buffer_printf(out, "%d semitone%s moved\n", path->movement, path->movement == 1 ? "" : "s");
    for (size_t at = 0; at < query->progression.count; at++) {
        voicing v;
        TRY(read_step(t, in, query, path, at, &v));
        buffer_append_text(out, "\n");
        draw_text_box(out, &v, in->left_handed);
    }
    return STATUS_OK;
}

status reply_progression(task *t, const inquiry *in, const voicing_query *query,
                         const progression_path *path) {
    return (in->as_text ? path_as_text : path_as_json)(t, in, query, path);
}

status reply_voicing(task *t, const inquiry *in, const voicing *v, bool has_chord) {
    if (in->as_text) {
        draw_text_box(reply_text(in->r), v, in->left_handed);
        return STATUS_OK;
    }
    uint32_t slot = NO_SLOT;
    TRY(set_find_shape(t, &in->view, &v->shape, &slot));
    json_writer *w = reply_result(in->r);
    json_begin_object(w);
    TRY(write_voicing(t, w, &in->view, slot, v, has_chord));
    json_end_object(w);
    return STATUS_OK;
}
