/* Voicing sets: making them, searching them, and describing or drawing one shape. */
#include "core/voicing/drawing.h"
#include "server/routes/voicing_reply.h"

static status answer_progression(task *t, const inquiry *in, const voicing_query *query) {
    progression_path path;
    TRY(progression_solve(t, &in->view, query, &path));
    return reply_progression(t, in, query, &path);
}

static status search_voicings(task *t, request *r) {
    inquiry in;
    TRY(inquiry_open(t, r, SEARCH_OPTIONS, &in));
    voicing_query query;
    TRY(inquiry_read_search(t, &in, &query));
    if (query.progression.count > 0) {
        return answer_progression(t, &in, &query);
    }
    voicing_hit *hits = NULL;
    size_t count = 0;
    TRY(voicing_search(t, &in.view, &query, &hits, &count));
    return reply_voicings(t, &in, &query, hits, count);
}

static status voice_progression(task *t, request *r) {
    inquiry in;
    TRY(inquiry_open(t, r, PROGRESSION_OPTIONS, &in));
    voicing_query query;
    TRY(inquiry_read_progression(t, &in, &query));
    return answer_progression(t, &in, &query);
}

static status describe_voicing(task *t, request *r) {
    inquiry in;
    TRY(inquiry_open(t, r, DESCRIBE_OPTIONS, &in));
    voicing v;
    bool has_chord = false;
    TRY(inquiry_read_voicing(t, &in, &v, &has_chord));
    return reply_voicing(t, &in, &v, has_chord);
}

static status draw_voicing(task *t, request *r) {
    inquiry in;
    TRY(inquiry_open(t, r, DRAWING_OPTIONS, &in));
    voicing v;
    bool has_chord = false;
    TRY(inquiry_read_voicing(t, &in, &v, &has_chord));
    draw_svg_box(reply_bytes(r, "image/svg+xml"), &v, in.left_handed);
    return STATUS_OK;
}

static status open_set(task *t, request *r, set_view *out) {
    return voicing_set_open(t, request_services(r)->collections, request_path_part(r, "name"), out);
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

/* Loads no other collection, and passes over one that is damaged or has just been dropped. */
static status write_if_set(task *t, catalog *cat, const catalog_entry *entry, json_writer *w) {
    collection_usage usage = {0};
    TRY(entry->collection ? collection_read_usage(t, entry->collection, &usage) : STATUS_OK);
    set_view view;
    status opened = usage.has_attachment[ATTACHMENT_VOICINGS]
                        ? voicing_set_open(t, cat, entry->name, &view)
                        : STATUS_NOT_FOUND;
    if (opened == STATUS_OK) {
        write_set(w, entry->name, &view);
    }
    return opened == STATUS_NOT_FOUND || opened == STATUS_DAMAGED ? STATUS_OK : opened;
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
        TRY(write_if_set(t, cat, &entries[i], w));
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
    {"GET", "/voicings/{name}/progression", voice_progression, 0, PROGRESSION_OPTIONS},
    {"POST", "/voicings/{name}/progression", voice_progression, 0, PROGRESSION_OPTIONS},
    {"GET", "/voicings/{name}/describe", describe_voicing, 0, DESCRIBE_OPTIONS},
    {"POST", "/voicings/{name}/describe", describe_voicing, 0, DESCRIBE_OPTIONS},
    {"GET", "/voicings/{name}/diagram.svg", draw_voicing, 0, DRAWING_OPTIONS},
    {0},
};
