/* Adding and removing a named vector. */
#include "core/base/utf8.h"
#include "core/payload/scan.h"
#include "server/routes/collection_config.h"
#include "server/routes/point_reply.h"
#include "server/routes/vector_specs.h"

typedef struct {
    const char *name;
    span sparse_settings; /* a JSON object; empty for none */
} setting_change;

/* Writes an object's members, but for the one of that name. */
static void copy_other_members(json_writer *w, span object, const char *name) {
    scanner members = scan_inside(scan_document(object));
    for (span key, value; scan_member(&members, &key, &value);) {
        if (!scan_string_equals(key, span_of(name))) {
            json_put_raw(scan_copy_name(w, key), value);
        }
    }
}

static status replace_in_group(task *t, const char *group, const char *name, span value,
                               span *settings) {
    json_writer w = {0};
    TRY(buffer_create(t, &w.out));
    json_begin_object(&w);
    copy_other_members(&w, *settings, group);
    json_begin_object(json_name(&w, group));
    copy_other_members(&w, scan_find(*settings, span_of(group)), name);
    if (value.size > 0) {
        json_put_raw(json_name(&w, name), value);
    }
    json_end_object(&w);
    json_end_object(&w);
    *settings = buffer_span(w.out);
    return buffer_status(t, w.out);
}

static status revise_settings(task *t, const void *context, span stored, span *out) {
    const setting_change *change = context;
    *out = stored;
    TRY(replace_in_group(t, "vectors", change->name, (span){0}, out));
    return replace_in_group(t, "sparse_vectors", change->name, change->sparse_settings, out);
}

/* The catalog compares all else. */
static status check_modifier(task *t, const snapshot *s, const char *name, span sparse_settings) {
    for (size_t i = 0; sparse_settings.size > 0 && i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i);
        if (strcmp(field->spec.name, name) == 0 &&
            vector_uses_idf(field) != settings_use_idf(sparse_settings)) {
            return fail(t, STATUS_INVALID, "vector \"%.200s\" already exists with another modifier",
                        name);
        }
    }
    return STATUS_OK;
}

static status apply(task *t, request *r, vector_change change, span sparse_settings) {
    target aim;
    uint64_t version = 0;
    change.revise_settings = revise_settings;
    change.context = &(setting_change){change.spec.name, sparse_settings};
    TRY(target_open(t, r, &aim));
    TRY(check_modifier(t, aim.snapshot, change.spec.name, sparse_settings));
    TRY(catalog_change_vectors(t, request_services(r)->collections, collection_name(aim.collection),
                               &change, &version));
    put_update_result(reply_result(r), version);
    return STATUS_OK;
}

static bool is_utf8(span text) {
    while (text.size > 0 && utf8_sequence_length(text) > 0) {
        utf8_take(&text);
    }
    return text.size == 0;
}

static status add_vector(task *t, request *r) {
    const json *body = NULL;
    vector_change change = {.spec.name = request_path_part(r, "vector_name")};
    span settings = {0};
    if (!is_utf8(span_of(change.spec.name))) {
        return fail(t, STATUS_INVALID, "a vector's name must be UTF-8");
    }
    TRY(request_json(t, r, &body));
    TRY(read_added_vector(t, body, &change.spec, &settings));
    return apply(t, r, change, settings);
}

static status remove_vector(task *t, request *r) {
    vector_change change = {.spec.name = request_path_part(r, "vector_name"), .is_removal = true};
    return apply(t, r, change, (span){0});
}

const route vector_name_routes[] = {
    {"PUT", "/collections/{name}/vectors/{vector_name}", add_vector, ROUTE_WRITES, ""},
    {"DELETE", "/collections/{name}/vectors/{vector_name}", remove_vector, ROUTE_WRITES, ""},
    {0},
};
