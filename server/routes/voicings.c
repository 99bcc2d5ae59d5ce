/* Voicing sets: making them, searching them, and describing or drawing one shape. */
#include "core/voicing/drawing.h"
#include "core/voicing/query.h"
#include "server/http/request.h"

#define SEARCH_OPTIONS "chord like q limit offset format filter" CONDITION_NAMES
#define DESCRIBE_OPTIONS "diagram chord format"

enum { DEFAULT_LIMIT = 10 };

typedef enum { FORMAT_JSON, FORMAT_TEXT } reply_format;

/* A route's options come from its query string and, in a POST, from its body. */
typedef struct {
    request *r;
    const json *body;
    const json *parameters;
    set_view view;
} inquiry;

static status open_set(task *t, request *r, set_view *out) {
    return voicing_set_open(t, request_services(r)->collections, request_path_part(r, "name"), out);
}

static status open_inquiry(task *t, request *r, const char *known, inquiry *out) {
    out->r = r;
    TRY(request_json(t, r, &out->body));
    TRY(json_only_keys(t, out->body, "the body", known));
    TRY(request_parameters_json(t, r, &out->parameters));
    return open_set(t, r, &out->view);
}

static const json *holder_of(const inquiry *in, const char *name) {
    return json_get(in->body, name) ? in->body : in->parameters;
}

/* An option as it was typed, so that the diagram 022100 stays text. NULL data if it is absent. */
static span option_text(const inquiry *in, const char *name) {
    const json *node = json_get(in->body, name);
    if (node) {
        return json_type_of(node) == JSON_STRING ? json_text(node) : json_source(node);
    }
    const char *text = request_parameter(in->r, name);
    return text ? span_of(text) : (span){0};
}

static status read_format(task *t, const inquiry *in, int *format) {
    *format = FORMAT_JSON;
    return json_option_choice(t, holder_of(in, "format"), "format", "json text", format);
}

static status within(task *t, status code, const char *name) {
    return code == STATUS_OK ? code : fail_within(t, code, "%s", name);
}

static status read_subject(task *t, const inquiry *in, voicing_query *query) {
    const fretboard *board = &in->view.set->board;
    span symbol = option_text(in, "chord");
    span like = option_text(in, "like");
    span phrase = option_text(in, "q");
    int given = (symbol.data != NULL) + (like.data != NULL) + (phrase.data != NULL);
    if (given != 1) {
        return fail(
            t, STATUS_INVALID,
            "expected exactly one of chord, like and q, such as chord=Cmaj7, got %d of them",
            given);
    }
    if (symbol.data) {
        query->by_chord = true;
        return within(t, chord_parse(t, symbol, &query->chord), "chord");
    }
    if (like.data) {
        return within(t, shape_parse(t, board, like, &query->like), "like");
    }
    return within(t, voicing_read_phrase(t, board, phrase, query), "q");
}

static status read_query(task *t, const inquiry *in, voicing_query *query) {
    TRY(read_subject(t, in, query));
    for (condition which = 0; which < CONDITION_COUNT; which++) {
        span value = option_text(in, condition_name(which));
        TRY(value.data ? conditions_set(t, &query->where, which, value) : STATUS_OK);
    }
    query->filter = json_get(holder_of(in, "filter"), "filter");
    query->limit = DEFAULT_LIMIT;
    TRY(json_option_size(t, holder_of(in, "limit"), "limit", &query->limit));
    TRY(json_option_size(t, holder_of(in, "offset"), "offset", &query->offset));
    return query->limit > 0 ? STATUS_OK
                            : fail(t, STATUS_INVALID, "limit: expected at least 1, got 0");
}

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
    char diagram[DIAGRAM_BYTES];
    json_begin_object(w);
    if (query->by_chord) {
        write_chord(w, &query->chord);
    } else {
        json_put_string(json_name(w, "like"), shape_format(board, &query->like, diagram));
    }
    conditions_write(json_name(w, "filters"), &query->where);
    json_begin_array(json_name(w, "ignored"));
    for (size_t i = 0; i < query->ignored_count; i++) {
        json_put_span(w, query->ignored[i]);
    }
    json_end_array(w);
    json_end_object(w);
}

typedef struct {
    const set_view *view;
    voicing_query query;
    voicing_hit *hits;
    size_t count;
} answer;

static status read_hit(task *t, const answer *a, size_t index, set_point *out) {
    TRY(set_point_read(t, a->view, a->hits[index].slot, out));
    return a->query.by_chord ? voicing_hear_as(t, &out->voicing, &a->query.chord) : STATUS_OK;
}

static status answer_as_json(task *t, request *r, const answer *a) {
    json_writer *w = reply_result(r);
    json_begin_object(w);
    write_parsed(json_name(w, "parsed"), &a->view->set->board, &a->query);
    json_begin_array(json_name(w, "voicings"));
    for (size_t i = 0; i < a->count; i++) {
        task_mark mark = task_take_mark(t);
        set_point p;
        TRY(read_hit(t, a, i, &p));
        json_begin_object(w);
        json_put_point_id(json_name(w, "id"), p.point.id);
        json_put_float(json_name(w, "score"), a->hits[i].score);
        if (!a->query.by_chord) {
            json_put_float(json_name(w, "cosine"), a->hits[i].cosine);
        }
        TRY(set_point_write(t, w, &p, a->query.by_chord));
        json_end_object(w);
        task_rewind(t, mark);
        TRY(reply_flush(t, r));
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

static buffer *reply_text(request *r) {
    return reply_bytes(r, "text/plain; charset=utf-8");
}

/* The user's words go through the JSON writer, which escapes what a terminal would obey. */
static void write_heading(buffer *out, const answer *a) {
    const voicing_query *query = &a->query;
    char text[SYMBOL_BYTES];
    buffer_printf(out, "%zu voicing%s %s %s", a->count, a->count == 1 ? "" : "s",
                  query->by_chord ? "of" : "like",
                  query->by_chord ? chord_format(&query->chord, text)
                                  : shape_format(&a->view->set->board, &query->like, text));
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

static status answer_as_text(task *t, request *r, const answer *a) {
    buffer *out = reply_text(r);
    write_heading(out, a);
    for (size_t i = 0; i < a->count; i++) {
        task_mark mark = task_take_mark(t);
        set_point p;
        TRY(read_hit(t, a, i, &p));
        if (p.has_shape) {
            buffer_append_text(out, "\n");
            draw_text_box(out, &p.voicing);
        } else {
            char id[POINT_ID_TEXT_BYTES];
            buffer_printf(out, "\npoint %s has no diagram\n", point_id_format(p.point.id, id));
        }
        task_rewind(t, mark);
        TRY(reply_flush(t, r));
    }
    return STATUS_OK;
}

static status search_voicings(task *t, request *r) {
    inquiry in;
    TRY(open_inquiry(t, r, SEARCH_OPTIONS, &in));
    int format = 0;
    TRY(read_format(t, &in, &format));
    answer a = {.view = &in.view};
    TRY(read_query(t, &in, &a.query));
    TRY(voicing_search(t, a.view, &a.query, &a.hits, &a.count));
    return format == FORMAT_TEXT ? answer_as_text(t, r, &a) : answer_as_json(t, r, &a);
}

/* The shape in `diagram`, heard as `chord` if that is given. */
static status read_voicing(task *t, const inquiry *in, voicing *out) {
    const voicing_set *set = in->view.set;
    span diagram = option_text(in, "diagram");
    if (!diagram.data) {
        return fail(t, STATUS_INVALID, "diagram: required, such as diagram=x32010");
    }
    shape s;
    TRY(within(t, shape_parse(t, &set->board, diagram, &s), "diagram"));
    voicing_study(&set->board, &set->book, &s, out);
    span symbol = option_text(in, "chord");
    if (!symbol.data) {
        return STATUS_OK;
    }
    chord c;
    TRY(within(t, chord_parse(t, symbol, &c), "chord"));
    return voicing_hear_as(t, out, &c);
}

static status describe_voicing(task *t, request *r) {
    inquiry in;
    TRY(open_inquiry(t, r, DESCRIBE_OPTIONS, &in));
    int format = 0;
    TRY(read_format(t, &in, &format));
    voicing v;
    TRY(read_voicing(t, &in, &v));
    if (format == FORMAT_TEXT) {
        draw_text_box(reply_text(r), &v);
        return STATUS_OK;
    }
    set_point stored = {.has_shape = true, .voicing = v};
    uint32_t slot = NO_SLOT;
    TRY(set_find_shape(t, &in.view, &v.shape, &slot));
    if (slot != NO_SLOT) {
        TRY(set_point_read(t, &in.view, slot, &stored));
        stored.voicing = v;
    }
    json_writer *w = reply_result(r);
    json_begin_object(w);
    if (slot == NO_SLOT) {
        json_put_null(json_name(w, "id"));
    } else {
        json_put_point_id(json_name(w, "id"), stored.point.id);
    }
    TRY(set_point_write(t, w, &stored, option_text(&in, "chord").data != NULL));
    json_end_object(w);
    return STATUS_OK;
}

static status draw_voicing(task *t, request *r) {
    inquiry in;
    TRY(open_inquiry(t, r, "diagram chord", &in));
    voicing v;
    TRY(read_voicing(t, &in, &v));
    draw_svg_box(reply_bytes(r, "image/svg+xml"), &v);
    return STATUS_OK;
}

static status create_set(task *t, request *r) {
    const json *settings = NULL;
    TRY(request_json(t, r, &settings));
    fretboard board;
    TRY(fretboard_from_json(t, settings, &board));
    size_t count = 0;
    TRY(voicing_set_create(t, request_services(r)->collections, request_path_part(r, "name"),
                           &board, &count));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_u64(json_name(w, "count"), count);
    json_end_object(w);
    return STATUS_OK;
}

static void write_set(json_writer *w, const char *name, const set_view *view) {
    json_begin_object(w);
    json_put_string(json_name(w, "name"), name);
    json_put_u64(json_name(w, "count"), snapshot_point_count(view->snapshot));
    fretboard_write(w, &view->set->board);
    json_end_object(w);
}

static status show_set(task *t, request *r) {
    set_view view;
    TRY(open_set(t, r, &view));
    write_set(reply_result(r), request_path_part(r, "name"), &view);
    return STATUS_OK;
}

static status list_sets(task *t, request *r) {
    catalog *cat = request_services(r)->collections;
    catalog_entry *entries = NULL;
    size_t count = 0;
    TRY(catalog_list(t, cat, &entries, &count));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_begin_array(json_name(w, "sets"));
    for (size_t i = 0; i < count; i++) {
        set_view view;
        status opened = voicing_set_open(t, cat, entries[i].name, &view);
        if (opened == STATUS_OK) {
            write_set(w, entries[i].name, &view);
        } else if (opened != STATUS_NOT_FOUND && opened != STATUS_DAMAGED) {
            return opened;
        }
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

/* A collection that is no voicing set is left alone. */
static status drop_set(task *t, request *r) {
    set_view view;
    status opened = open_set(t, r, &view);
    bool existed = false;
    if (opened != STATUS_NOT_FOUND) {
        TRY(opened);
        TRY(catalog_drop(t, request_services(r)->collections, request_path_part(r, "name"),
                         &existed));
    }
    json_put_bool(reply_result(r), existed);
    return STATUS_OK;
}

const route voicing_routes[] = {
    {"GET", "/voicings", list_sets, 0, ""},
    {"PUT", "/voicings/{name}", create_set, ROUTE_WRITES | ROUTE_UNTIMED, ""},
    {"GET", "/voicings/{name}", show_set, 0, ""},
    {"DELETE", "/voicings/{name}", drop_set, ROUTE_WRITES, ""},
    {"GET", "/voicings/{name}/search", search_voicings, 0, SEARCH_OPTIONS},
    {"POST", "/voicings/{name}/search", search_voicings, 0, SEARCH_OPTIONS},
    {"GET", "/voicings/{name}/describe", describe_voicing, 0, DESCRIBE_OPTIONS},
    {"POST", "/voicings/{name}/describe", describe_voicing, 0, DESCRIBE_OPTIONS},
    {"GET", "/voicings/{name}/diagram.svg", draw_voicing, 0, "diagram chord"},
    {0},
};
