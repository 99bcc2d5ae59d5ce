#include "server/routes/payload_index.h"

#include "core/filter/declared_index.h"
#include "core/payload/path.h"
#include "core/payload/scan.h"
#include "server/routes/fields.h"
#include "server/routes/point_reply.h"
#include "server/routes/setting.h"

/* Clients must be able to read these back. Only the last three change what a filter passes. */
static const setting index_params[] = {{"on_disk", .type = SETTING_FLAG},
                                       {"memory", SETTING_CHOICE, .choices = "cold cached pinned"},
                                       {"enable_hnsw", .type = SETTING_FLAG},
                                       {"is_tenant", .type = SETTING_FLAG},
                                       {"is_principal", .type = SETTING_FLAG},
                                       {"prefix", .type = SETTING_FLAG},
                                       {"lookup", .type = SETTING_FLAG},
                                       {"range", .type = SETTING_FLAG},
                                       {"phrase_matching", .type = SETTING_FLAG},
                                       {0}};

static status check_scoring(task *t, const json *scoring) {
    int unused = 0;
    if (!scoring || json_type_of(scoring) == JSON_BOOLEAN) {
        return STATUS_OK;
    }
    TRY(json_only_keys(t, scoring, "scoring", "type"));
    TRY(json_expect(t, json_get(scoring, "type"), "scoring.type", JSON_STRING));
    return json_option_choice(t, scoring, "type", "bm25", &unused);
}

static status check_params(task *t, const json *params) {
    int type = 0;
    json_writer unused = {0};
    if (json_holds_non_finite(params)) {
        return fail(t, STATUS_INVALID, "expected finite numbers");
    }
    TRY(json_expect(t, json_get(params, "type"), "type", JSON_STRING));
    TRY(json_option_choice(t, params, "type", PAYLOAD_TYPE_NAMES, &type));
    TRY(buffer_create(t, &unused.out));
    TRY(settings_merge(t, &unused, index_params, (span){0}, params));
    if (json_get(params, "nested")) {
        return fail(t, STATUS_INVALID, "`nested` is not supported; a nested filter needs no index");
    }
    declared_index index = declared_index_of_schema(json_source(params));
    if (type == PAYLOAD_INTEGER && !declared_index_flag(index, "lookup", true) &&
        !declared_index_flag(index, "range", true)) {
        return fail(t, STATUS_INVALID,
                    "the 'lookup' and 'range' capabilities can't be both disabled");
    }
    TRY(check_scoring(t, json_get(params, "scoring")));
    analyzer_options options = ANALYZER_DEFAULTS;
    return type == PAYLOAD_TEXT ? analyzer_options_read(t, params, &options) : STATUS_OK;
}

static status read_schema(task *t, const json *body, span *out) {
    /* Its older name. */
    const char *field = json_get(body, "field_type") ? "field_type" : "field_schema";
    const json *schema = json_get(body, field);
    *out = schema ? json_source(schema) : (span){0};
    if (schema && json_type_of(schema) == JSON_OBJECT) {
        status checked = check_params(t, schema);
        return checked == STATUS_OK ? checked : fail_within(t, checked, "%s", field);
    }
    int type = 0;
    TRY(json_expect(t, schema, field, JSON_STRING));
    return json_option_choice(t, body, field, PAYLOAD_TYPE_NAMES, &type);
}

status create_payload_index(task *t, request *r) {
    target aim;
    const json *body = NULL;
    const char *key = NULL;
    size_t points = 0;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "field_name field_schema field_type"));
    TRY(json_as_string(t, json_get(body, "field_name"), "field_name", &key));
    span schema;
    TRY(read_schema(t, body, &schema));
    TRY(declared_index_build(t, aim.snapshot, declared_index_of_schema(schema), span_of(key),
                             &points));
    TRY(collection_declare_key(t, aim.collection, key, schema));
    put_update_result(reply_result(r), 0);
    return STATUS_OK;
}

status drop_payload_index(task *t, request *r) {
    target aim;
    const char *key = request_path_part(r, "key");
    TRY(target_open(t, r, &aim));
    TRY(path_check(t, span_of(key)));
    TRY(collection_declare_key(t, aim.collection, key, (span){0}));
    put_update_result(reply_result(r), 0);
    return STATUS_OK;
}

static status put_index(task *t, json_writer *w, const snapshot *s, span key,
                        declared_index index) {
    size_t points = 0;
    TRY(declared_index_build(t, s, index, key, &points));
    json_begin_object(json_name_span(w, key));
    json_put_raw(json_name(w, "data_type"), index.type_name);
    if (index.params.size > 0) {
        json_put_raw(json_name(w, "params"), index.params);
    }
    json_put_u64(json_name(w, "points"), points);
    json_end_object(w);
    return STATUS_OK;
}

status put_payload_schema(task *t, json_writer *w, const snapshot *s) {
    buffer *room = NULL;
    TRY(buffer_create(t, &room));
    json_begin_object(w);
    scanner keys = scan_inside(scan_document(snapshot_payload_schema(s)));
    for (span name, schema; scan_member(&keys, &name, &schema);) {
        span key = scan_text(name, room);
        declared_index index = declared_index_of_schema(schema);
        TRY(buffer_status(t, room));
        TRY(index.type == PAYLOAD_UNDECLARED ? STATUS_OK : put_index(t, w, s, key, index));
    }
    json_end_object(w);
    return STATUS_OK;
}
