#include "server/routes/vector_specs.h"

#include "core/base/limit.h"
#include "core/json/text.h"
#include "server/routes/collection_config.h"
#include "server/routes/fields.h"

/* Refuses a setting that has any value but the one that akin implements. */
static status expect_setting(task *t, const json *object, const char *key, const char *supported) {
    const char *value = supported;
    TRY(json_option_string(t, object, key, &value));
    if (strcmp(value, supported) != 0) {
        return fail(t, STATUS_INVALID, "%s: `%s` is not supported, only `%s`", key,
                    excerpt_of(span_of(value)).text, supported);
    }
    return STATUS_OK;
}

static status read_vector_spec(task *t, const json *node, vector_spec *out) {
    TRY(check_fields(t, node, "vectors", "size distance datatype " VECTOR_TUNING));
    TRY(expect_setting(t, node, "datatype", "float32"));
    TRY(json_expect(t, json_get(node, "size"), "size", JSON_NUMBER));
    TRY(read_positive(t, node, "size", &out->size));
    TRY(limit_check(t, LIMIT_DIMENSIONS, out->size));
    const char *name = NULL;
    TRY(json_as_string(t, json_get(node, "distance"), "distance", &name));
    int choice = 0;
    TRY(json_option_choice(t, node, "distance", DISTANCE_NAMES, &choice));
    out->distance = (distance)choice;
    return STATUS_OK;
}

/* Clients send {} when they have none. */
static status refuse_sparse_vectors(task *t, const json *body) {
    const json *node = json_get(body, "sparse_vectors");
    if (node && (json_type_of(node) != JSON_OBJECT || json_count(node) > 0)) {
        return fail(t, STATUS_INVALID, "`sparse_vectors` is not supported");
    }
    return STATUS_OK;
}

status read_vector_specs(task *t, const json *body, collection_plan *plan) {
    const json *node = json_get(body, "vectors");
    TRY(refuse_sparse_vectors(t, body));
    const json *first = NULL;
    vector_spec *specs = NULL;
    TRY(json_expect(t, node, "vectors", JSON_OBJECT));
    TRY(json_children(t, node, &first));
    TRY(TASK_NEW(t, specs, json_count(node) + 1));
    plan->vectors = specs;
    bool are_named = first != NULL;
    JSON_EACH (member, first) {
        are_named &= json_type_of(member) == JSON_OBJECT;
    }
    if (!are_named) {
        specs[plan->vector_count++].name = "";
        return read_vector_spec(t, node, specs);
    }
    JSON_EACH (member, first) {
        vector_spec *spec = &specs[plan->vector_count++];
        spec->name = json_key(member).data;
        if (strlen(spec->name) != json_key(member).size) {
            return fail(t, STATUS_INVALID, "a vector's name cannot contain a NUL");
        }
        status read = read_vector_spec(t, member, spec);
        if (read != STATUS_OK) {
            return fail_within(t, read, "vector `%s`", excerpt_of(json_key(member)).text);
        }
    }
    return STATUS_OK;
}

status check_vector_changes(task *t, const json *body, const snapshot *s) {
    const json *vectors = json_get(body, "vectors");
    const json *first = NULL;
    TRY(refuse_sparse_vectors(t, body));
    if (vectors) {
        TRY(json_expect(t, vectors, "vectors", JSON_OBJECT));
        TRY(json_children(t, vectors, &first));
    }
    JSON_EACH (member, first) {
        const vector_field *field = NULL;
        TRY(check_fields(t, member, "vectors", VECTOR_TUNING));
        TRY(snapshot_field(t, s, json_key(member).data, &field));
    }
    return STATUS_OK;
}

static void put_vector_spec(json_writer *w, const snapshot *s, const vector_spec *spec) {
    json_begin_object(w);
    json_put_u64(json_name(w, "size"), spec->size);
    json_put_string(json_name(w, "distance"), distance_name(spec->distance));
    put_vector_tuning(w, s, "vectors", spec->name);
    json_end_object(w);
}

void put_vector_specs(json_writer *w, const snapshot *s) {
    json_name(w, "vectors");
    if (snapshot_field_count(s) == 1 && snapshot_field_at(s, 0)->spec.name[0] == '\0') {
        put_vector_spec(w, s, &snapshot_field_at(s, 0)->spec);
        return;
    }
    json_begin_object(w);
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_spec *spec = &snapshot_field_at(s, i)->spec;
        put_vector_spec(json_name(w, spec->name), s, spec);
    }
    json_end_object(w);
}
