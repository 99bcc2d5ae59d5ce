#include "server/routes/vector_specs.h"

#include "core/base/limit.h"
#include "core/json/text.h"
#include "core/payload/scan.h"
#include "server/routes/collection_config.h"
#include "server/routes/fields.h"

#define DENSE_FIELDS "size distance datatype multivector_config"
#define SPARSE_SETTINGS "modifier index"

static const char *const datatype_names[DATATYPE_COUNT] = {"float32", "float16", "uint8"};

static status read_datatype(task *t, const json *object, vector_spec *out) {
    int choice = DATATYPE_FLOAT32;
    const char *name = "";
    TRY(json_option_string(t, object, "datatype", &name));
    if (span_starts_with(span_of(name), "turbo")) {
        return fail(t, STATUS_INVALID,
                    "datatype: the turbo types are not supported; use float32, float16 or uint8");
    }
    TRY(json_option_choice(t, object, "datatype", "float32 float16 uint8", &choice));
    out->datatype = (datatype)choice;
    return STATUS_OK;
}

static status read_comparator(task *t, const json *config, vector_spec *out) {
    int choice = 0;
    out->form = FORM_MULTI;
    TRY(json_only_keys(t, config, "multivector_config", "comparator"));
    TRY(json_expect(t, json_get(config, "comparator"), "comparator", JSON_STRING));
    return json_option_choice(t, config, "comparator", "max_sim", &choice);
}

static status read_dense(task *t, const json *node, vector_spec *out) {
    int choice = 0;
    TRY(json_only_keys(t, node, "vectors", DENSE_FIELDS " " VECTOR_TUNING));
    TRY(read_datatype(t, node, out));
    TRY(json_expect(t, json_get(node, "size"), "size", JSON_NUMBER));
    TRY(read_positive(t, node, "size", &out->size));
    TRY(limit_check(t, LIMIT_DIMENSIONS, out->size));
    TRY(json_expect(t, json_get(node, "distance"), "distance", JSON_STRING));
    TRY(json_option_choice(t, node, "distance", DISTANCE_NAMES, &choice));
    out->distance = (distance)choice;
    const json *multi = json_get(node, "multivector_config");
    return multi ? read_comparator(t, multi, out) : STATUS_OK;
}

/* Its members are all settings, which config_update() reads. */
static status read_sparse(task *t, const json *node, vector_spec *out) {
    *out = (vector_spec){out->name, DISTANCE_DOT, 1, .form = FORM_SPARSE};
    return out->name[0] ? json_only_keys(t, node, "sparse_vectors", SPARSE_SETTINGS)
                        : fail(t, STATUS_INVALID, "a sparse vector needs a name");
}

typedef status spec_reader(task *t, const json *node, vector_spec *out);

static status read_named(task *t, const json *first, spec_reader *read, vector_spec *specs,
                         size_t *count) {
    JSON_EACH (member, first) {
        vector_spec *spec = &specs[(*count)++];
        spec->name = json_key(member).data;
        if (strlen(spec->name) != json_key(member).size) {
            return fail(t, STATUS_INVALID, "a vector's name cannot contain a NUL");
        }
        status result = read(t, member, spec);
        if (result != STATUS_OK) {
            return fail_within(t, result, "vector `%s`", excerpt_of(json_key(member)).text);
        }
    }
    return STATUS_OK;
}

/* An absent object has no members. */
static status open_members(task *t, const json *body, const char *key, const json **first,
                           size_t *count) {
    const json *node = json_get(body, key);
    *first = NULL;
    if (!node) {
        return STATUS_OK;
    }
    TRY(json_expect(t, node, key, JSON_OBJECT));
    *count += json_count(node);
    return json_children(t, node, first);
}

status read_vector_specs(task *t, const json *body, collection_plan *plan) {
    const json *dense = NULL;
    const json *sparse = NULL;
    vector_spec *specs = NULL;
    size_t most = 0;
    TRY(open_members(t, body, "vectors", &dense, &most));
    TRY(open_members(t, body, "sparse_vectors", &sparse, &most));
    TRY(TASK_NEW(t, specs, most));
    plan->vectors = specs;
    bool are_named = true;
    JSON_EACH (member, dense) {
        are_named &= json_type_of(member) == JSON_OBJECT;
    }
    if (are_named) {
        TRY(read_named(t, dense, read_dense, specs, &plan->vector_count));
    } else {
        specs[plan->vector_count++].name = "";
        TRY(read_dense(t, json_get(body, "vectors"), specs));
    }
    return read_named(t, sparse, read_sparse, specs, &plan->vector_count);
}

/* Its settings are those of a creation, where the datatype is the index's. */
static status read_added_sparse(task *t, const json *node, vector_spec *spec, span *settings) {
    int uses_idf = 0;
    vector_spec index = {0};
    json_writer w = {0};
    *spec = (vector_spec){spec->name, DISTANCE_DOT, 1, .form = FORM_SPARSE};
    TRY(json_only_keys(t, node, "sparse", "modifier datatype"));
    TRY(json_option_choice(t, node, "modifier", "none idf", &uses_idf));
    TRY(read_datatype(t, node, &index));
    TRY(buffer_create(t, &w.out));
    json_begin_object(&w);
    if (json_get(node, "datatype")) {
        json_begin_object(json_name(&w, "index"));
        json_put_string(json_name(&w, "datatype"), datatype_names[index.datatype]);
        json_end_object(&w);
    }
    if (json_get(node, "modifier")) {
        json_put_string(json_name(&w, "modifier"), uses_idf ? "idf" : "none");
    }
    json_end_object(&w);
    *settings = buffer_span(w.out);
    return buffer_status(t, w.out);
}

status read_added_vector(task *t, const json *body, vector_spec *spec, span *sparse_settings) {
    const json *dense = json_get(body, "dense");
    const json *sparse = json_get(body, "sparse");
    TRY(json_only_keys(t, body, "the request", "dense sparse"));
    if (!dense == !sparse) {
        return fail(t, STATUS_INVALID, "the request: expected either `dense` or `sparse`");
    }
    if (sparse) {
        return read_added_sparse(t, sparse, spec, sparse_settings);
    }
    TRY(json_only_keys(t, dense, "dense", DENSE_FIELDS));
    return read_dense(t, dense, spec);
}

static status check_changes(task *t, const json *body, const snapshot *s, bool are_sparse) {
    const char *group = are_sparse ? "sparse_vectors" : "vectors";
    const json *first = NULL;
    size_t count = 0;
    TRY(open_members(t, body, group, &first, &count));
    JSON_EACH (member, first) {
        const vector_field *field = NULL;
        TRY(json_only_keys(t, member, group, are_sparse ? SPARSE_SETTINGS : VECTOR_TUNING));
        TRY(snapshot_field(t, s, json_key(member).data, &field));
        if ((field->spec.form == FORM_SPARSE) != are_sparse) {
            return fail(t, STATUS_INVALID, "%s: `%s` is %s sparse vector", group,
                        excerpt_of(json_key(member)).text, are_sparse ? "not a" : "a");
        }
    }
    return STATUS_OK;
}

status check_vector_changes(task *t, const json *body, const snapshot *s) {
    TRY(check_changes(t, body, s, false));
    return check_changes(t, body, s, true);
}

bool settings_use_idf(span sparse_settings) {
    return span_equals(scan_find(sparse_settings, span_of("modifier")), span_of("\"idf\""));
}

bool vector_uses_idf(const vector_field *field) {
    span all = config_setting(field->snapshot, "sparse_vectors");
    return settings_use_idf(scan_find(all, span_of(field->spec.name)));
}

static void put_dense(json_writer *w, const snapshot *s, const vector_spec *spec) {
    json_begin_object(w);
    json_put_u64(json_name(w, "size"), spec->size);
    json_put_string(json_name(w, "distance"), distance_name(spec->distance));
    if (spec->datatype != DATATYPE_FLOAT32) {
        json_put_string(json_name(w, "datatype"), datatype_names[spec->datatype]);
    }
    if (spec->form == FORM_MULTI) {
        json_put_raw(json_name(w, "multivector_config"), span_of("{\"comparator\":\"max_sim\"}"));
    }
    put_vector_tuning(w, s, "vectors", spec->name);
    json_end_object(w);
}

static void put_sparse(json_writer *w, const snapshot *s, const vector_spec *spec) {
    json_begin_object(w);
    put_vector_tuning(w, s, "sparse_vectors", spec->name);
    json_end_object(w);
}

static void put_named(json_writer *w, const snapshot *s, bool are_sparse) {
    json_begin_object(w);
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_spec *spec = &snapshot_field_at(s, i)->spec;
        if ((spec->form == FORM_SPARSE) == are_sparse) {
            (are_sparse ? put_sparse : put_dense)(json_name(w, spec->name), s, spec);
        }
    }
    json_end_object(w);
}

void put_vector_specs(json_writer *w, const snapshot *s) {
    const vector_spec *unnamed = NULL;
    size_t sparse_count = 0;
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_spec *spec = &snapshot_field_at(s, i)->spec;
        unnamed = spec->name[0] ? unnamed : spec;
        sparse_count += spec->form == FORM_SPARSE;
    }
    if (unnamed && snapshot_field_count(s) == sparse_count + 1) {
        put_dense(json_name(w, "vectors"), s, unnamed);
    } else {
        put_named(json_name(w, "vectors"), s, false);
    }
    if (sparse_count > 0) {
        put_named(json_name(w, "sparse_vectors"), s, true);
    }
}
