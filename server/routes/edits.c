/* Changing points. Each operation has one reader, for its own route and for points/batch. */
#include "core/payload/path.h"
#include "server/routes/fields.h"
#include "server/routes/point_input.h"
#include "server/routes/point_reply.h"

enum { UPDATE_RESULT_BYTES = 64 }; /* at most */

typedef status edit_reader(task *t, const json *body, const snapshot *s, edit *out);

static status expect_one_of(task *t, const json *body, const char *one, const char *other) {
    if (!json_get(body, one) == !json_get(body, other)) {
        return fail(t, STATUS_INVALID, "expected either `%s` or `%s`, got %s", one, other,
                    json_get(body, one) ? "both" : "neither");
    }
    return STATUS_OK;
}

static status read_targets(task *t, const json *body, const char *known, edit *out) {
    TRY(check_fields(t, body, "the request", known));
    TRY(expect_one_of(t, body, "points", "filter"));
    const json *ids = json_get(body, "points");
    return ids ? read_ids(t, ids, "points", &out->ids, &out->id_count)
               : filter_parse(t, json_get(body, "filter"), &out->filter);
}

static status read_upsert(task *t, const json *body, const snapshot *s, edit *out) {
    int mode = UPSERT_ALWAYS;
    TRY(check_fields(t, body, "the request", "points batch update_mode update_filter"));
    TRY(expect_one_of(t, body, "points", "batch"));
    TRY(json_option_choice(t, body, "update_mode", "upsert insert_only update_only", &mode));
    *out = (edit){.kind = EDIT_UPSERT, .mode = (upsert_mode)mode};
    TRY(filter_parse(t, json_get(body, "update_filter"), &out->filter));
    const json *list = json_get(body, "points");
    return list ? read_point_list(t, list, "id vector payload", s, out)
                : read_point_columns(t, json_get(body, "batch"), s, out);
}

static status read_update_vectors(task *t, const json *body, const snapshot *s, edit *out) {
    *out = (edit){.kind = EDIT_UPDATE_VECTORS};
    TRY(check_fields(t, body, "the request", "points update_filter"));
    TRY(filter_parse(t, json_get(body, "update_filter"), &out->filter));
    return read_point_list(t, json_get(body, "points"), "id vector", s, out);
}

static status read_delete_vectors(task *t, const json *body, const snapshot *s, edit *out) {
    *out = (edit){.kind = EDIT_DELETE_VECTORS};
    TRY(read_targets(t, body, "points filter vector vectors", out));
    const json *names = json_get(body, json_get(body, "vectors") ? "vectors" : "vector");
    TRY(read_names(t, names, "vector", &out->names, &out->name_count));
    for (size_t i = 0; i < out->name_count; i++) {
        const vector_field *field = NULL;
        TRY(snapshot_field(t, s, out->names[i], &field));
    }
    return STATUS_OK;
}

static status read_delete(task *t, const json *body, const snapshot *s, edit *out) {
    (void)s;
    *out = (edit){.kind = EDIT_DELETE};
    return read_targets(t, body, "points filter", out);
}

static status read_required_payload(task *t, const json *body, edit *out) {
    TRY(json_expect(t, json_get(body, "payload"), "payload", JSON_OBJECT));
    return read_payload(t, json_get(body, "payload"), &out->payload);
}

static status read_set_payload(task *t, const json *body, const snapshot *s, edit *out) {
    (void)s;
    *out = (edit){.kind = EDIT_SET_PAYLOAD};
    TRY(read_targets(t, body, "points filter payload key", out));
    TRY(json_option_string(t, body, "key", &out->key));
    if (out->key) {
        TRY(path_check(t, span_of(out->key)));
    }
    return read_required_payload(t, body, out);
}

static status read_overwrite_payload(task *t, const json *body, const snapshot *s, edit *out) {
    (void)s;
    *out = (edit){.kind = EDIT_OVERWRITE_PAYLOAD};
    TRY(read_targets(t, body, "points filter payload", out));
    return read_required_payload(t, body, out);
}

static status read_delete_payload(task *t, const json *body, const snapshot *s, edit *out) {
    (void)s;
    *out = (edit){.kind = EDIT_DELETE_PAYLOAD};
    TRY(read_targets(t, body, "points filter keys", out));
    const char *const *paths = NULL;
    size_t count = 0;
    TRY(read_paths(t, json_get(body, "keys"), "keys", &paths, &count));
    return payload_selector_create(t, SELECT_WITHOUT, paths, count, &out->selector);
}

static status read_clear_payload(task *t, const json *body, const snapshot *s, edit *out) {
    (void)s;
    *out = (edit){.kind = EDIT_OVERWRITE_PAYLOAD};
    return read_targets(t, body, "points filter", out);
}

static status read_operation(task *t, const json *node, const snapshot *s, edit *out) {
    static const struct {
        const char *name;
        edit_reader *read;
    } operations[] = {{"upsert", read_upsert},
                      {"delete", read_delete},
                      {"set_payload", read_set_payload},
                      {"overwrite_payload", read_overwrite_payload},
                      {"delete_payload", read_delete_payload},
                      {"clear_payload", read_clear_payload},
                      {"update_vectors", read_update_vectors},
                      {"delete_vectors", read_delete_vectors}};
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        const json *body = json_get(node, operations[i].name);
        if (body) {
            TRY(json_only_keys(t, node, "an operation", operations[i].name));
            return operations[i].read(t, body, s, out);
        }
    }
    return json_refuse(t, node, "an operation",
                       "upsert, delete, set_payload, overwrite_payload, delete_payload, "
                       "clear_payload, update_vectors or delete_vectors");
}

/* Without `read`, the body has a list of operations. */
static status read_edits(task *t, const json *body, const snapshot *s, edit_reader *read,
                         edit **edits, size_t *count) {
    const json *item = NULL;
    *count = 1;
    if (read) {
        TRY(TASK_NEW(t, *edits, 1));
        return read(t, body, s, *edits);
    }
    TRY(check_fields(t, body, "the request", "operations"));
    TRY(read_list(t, json_get(body, "operations"), "operations", &item, count));
    TRY(TASK_NEW(t, *edits, *count));
    for (size_t i = 0; i < *count; i++, item = json_next(item)) {
        status result = read_operation(t, item, s, &(*edits)[i]);
        if (result != STATUS_OK) {
            return fail_within(t, result, "operations[%zu]", i);
        }
    }
    return STATUS_OK;
}

/* Adding or removing a vector replaces the collection, so a write that it overtakes is read again.
 */
static status write_edits(task *t, request *r, edit_reader *read, size_t *count,
                          uint64_t *version) {
    for (const json *body = NULL;;) {
        target aim;
        edit *edits = NULL;
        TRY(target_open(t, r, &aim));
        TRY(body ? task_check(t) : request_json(t, r, &body));
        TRY(read_edits(t, body, aim.snapshot, read, &edits, count));
        TRY(read ? STATUS_OK : reply_reserve(t, r, *count * UPDATE_RESULT_BYTES));
        status result = collection_edit(t, aim.collection, edits, *count, version);
        if (result != STATUS_NOT_FOUND || !collection_is_gone(aim.collection)) {
            return result;
        }
    }
}

static status apply_batch(task *t, request *r) {
    size_t count = 0;
    uint64_t version = 0;
    TRY(write_edits(t, r, NULL, &count, &version));
    json_writer *w = reply_result(r);
    json_begin_array(w);
    for (size_t i = 0; i < count; i++) {
        put_update_result(w, version);
    }
    json_end_array(w);
    return STATUS_OK;
}

static status apply(task *t, request *r, edit_reader *read) {
    size_t count = 0;
    uint64_t version = 0;
    TRY(write_edits(t, r, read, &count, &version));
    put_update_result(reply_result(r), version);
    return STATUS_OK;
}

static status upsert_points(task *t, request *r) {
    return apply(t, r, read_upsert);
}

static status delete_points(task *t, request *r) {
    return apply(t, r, read_delete);
}

static status update_vectors(task *t, request *r) {
    return apply(t, r, read_update_vectors);
}

static status delete_vectors(task *t, request *r) {
    return apply(t, r, read_delete_vectors);
}

static status set_payload(task *t, request *r) {
    return apply(t, r, read_set_payload);
}

static status overwrite_payload(task *t, request *r) {
    return apply(t, r, read_overwrite_payload);
}

static status delete_payload(task *t, request *r) {
    return apply(t, r, read_delete_payload);
}

static status clear_payload(task *t, request *r) {
    return apply(t, r, read_clear_payload);
}

const route edit_routes[] = {
    {"PUT", "/collections/{name}/points", upsert_points, ROUTE_WRITES, ""},
    {"POST", "/collections/{name}/points/delete", delete_points, ROUTE_WRITES, ""},
    {"PUT", "/collections/{name}/points/vectors", update_vectors, ROUTE_WRITES, ""},
    {"POST", "/collections/{name}/points/vectors/delete", delete_vectors, ROUTE_WRITES, ""},
    {"POST", "/collections/{name}/points/payload", set_payload, ROUTE_WRITES, ""},
    {"PUT", "/collections/{name}/points/payload", overwrite_payload, ROUTE_WRITES, ""},
    {"POST", "/collections/{name}/points/payload/delete", delete_payload, ROUTE_WRITES, ""},
    {"POST", "/collections/{name}/points/payload/clear", clear_payload, ROUTE_WRITES, ""},
    {"POST", "/collections/{name}/points/batch", apply_batch, ROUTE_WRITES, ""},
    {0},
};
