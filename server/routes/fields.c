#include "server/routes/fields.h"

#include "core/base/limit.h"
#include "core/payload/path.h"

status read_positive(task *t, const json *object, const char *key, size_t *out) {
    TRY(json_option_size(t, object, key, out));
    const json *given = json_get(object, key);
    return given && *out == 0 ? json_refuse(t, given, key, "1 or more") : STATUS_OK;
}

status check_fields(task *t, const json *object, const char *what, const char *known) {
    static const char *const unsupported[] = {"shard_key", "multivector_config"};
    status checked = json_only_keys(t, object, what, known);
    for (size_t i = 0; checked != STATUS_OK && i < COUNT_OF(unsupported); i++) {
        if (json_get(object, unsupported[i])) {
            return fail(t, STATUS_INVALID, "%s: `%s` is not supported", what, unsupported[i]);
        }
    }
    return checked;
}

status read_list(task *t, const json *node, const char *what, const json **first, size_t *count) {
    TRY(json_expect(t, node, what, JSON_ARRAY));
    *count = json_count(node);
    TRY(limit_check(t, LIMIT_BATCH, *count));
    return json_children(t, node, first);
}

status read_one_or_list(task *t, const json *node, const char *what, const json **first,
                        size_t *count) {
    *first = node;
    *count = node != NULL;
    return node && json_type_of(node) == JSON_ARRAY ? read_list(t, node, what, first, count)
                                                    : STATUS_OK;
}

status read_ids(task *t, const json *node, const char *what, const point_id **ids, size_t *count) {
    const json *item = NULL;
    point_id *read = NULL;
    TRY(read_list(t, node, what, &item, count));
    TRY(TASK_NEW(t, read, *count));
    for (size_t i = 0; i < *count; i++, item = json_next(item)) {
        status parsed = point_id_from_json(t, item, &read[i]);
        if (parsed != STATUS_OK) {
            return fail_within(t, parsed, "%s[%zu]", what, i);
        }
    }
    *ids = read;
    return STATUS_OK;
}

status read_names(task *t, const json *node, const char *what, const char *const **names,
                  size_t *count) {
    const json *item = NULL;
    const char **read = NULL;
    TRY(read_list(t, node, what, &item, count));
    TRY(TASK_NEW(t, read, *count));
    for (size_t i = 0; i < *count; i++, item = json_next(item)) {
        TRY(json_as_string(t, item, what, &read[i]));
    }
    *names = read;
    return STATUS_OK;
}

status read_path(task *t, const json *node, const char *what, const char **path) {
    TRY(json_as_string(t, node, what, path));
    status checked = path_check(t, span_of(*path));
    return checked == STATUS_OK ? checked : fail_within(t, checked, "%s", what);
}

status read_paths(task *t, const json *node, const char *what, const char *const **paths,
                  size_t *count) {
    TRY(read_names(t, node, what, paths, count));
    for (size_t i = 0; i < *count; i++) {
        status checked = path_check(t, span_of((*paths)[i]));
        if (checked != STATUS_OK) {
            return fail_within(t, checked, "%s[%zu]", what, i);
        }
    }
    return STATUS_OK;
}
