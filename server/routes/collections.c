/* Creating, describing, listing and dropping collections. */
#include "core/base/limit.h"
#include "core/base/log.h"
#include "core/json/text.h"
#include "server/routes/fields.h"
#include "server/routes/listing.h"
#include "server/routes/payload_index.h"
#include "server/routes/target.h"

/* The release of Qdrant whose behaviour the routes follow. Its clients check this. */
#define QDRANT_VERSION "1.19.1"

/* How Qdrant stores and indexes. No answer depends on these, so they are accepted and unused. */
#define VECTOR_TUNING "hnsw_config quantization_config on_disk memory"
#define COLLECTION_TUNING                                                                          \
    "shard_number replication_factor write_consistency_factor on_disk_payload payload id_tracker " \
    "rescoring_strategy hnsw_config wal_config optimizers_config optimizer_config "                \
    "quantization_config strict_mode_config"

static status describe_service(task *t, request *r) {
    (void)t;
    json_writer *w = reply_json(r);
    json_begin_object(w);
    json_put_string(json_name(w, "title"), "akin - similarity search");
    json_put_string(json_name(w, "version"), QDRANT_VERSION);
    json_put_string(json_name(w, "akin_version"), AKIN_VERSION);
    json_end_object(w);
    return STATUS_OK;
}

static status list_collections(task *t, request *r) {
    catalog_entry *entries = NULL;
    size_t count = 0;
    TRY(catalog_list(t, request_services(r)->collections, &entries, &count));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_begin_array(json_name(w, "collections"));
    for (size_t i = 0; i < count; i++) {
        collection *c = entries[i].collection;
        put_listed(w, entries[i].name, c ? collection_damage(c) : entries[i].damage);
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

static status collection_exists(task *t, request *r) {
    collection *c = NULL;
    status found =
        catalog_find(t, request_services(r)->collections, request_path_part(r, "name"), &c);
    if (found != STATUS_OK && found != STATUS_NOT_FOUND && found != STATUS_DAMAGED) {
        return found;
    }
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_bool(json_name(w, "exists"), found != STATUS_NOT_FOUND);
    json_end_object(w);
    return STATUS_OK;
}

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

static status read_vector_specs(task *t, const json *node, collection_plan *plan) {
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

/* Clients send these as {} when they have nothing to say. */
static status refuse_unless_empty(task *t, const json *body) {
    static const char *const keys[] = {"sparse_vectors", "metadata"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json *node = json_get(body, keys[i]);
        if (node && (json_type_of(node) != JSON_OBJECT || json_count(node) > 0)) {
            return fail(t, STATUS_INVALID, "`%s` is not supported", keys[i]);
        }
    }
    return STATUS_OK;
}

/* Clients send the factor to servers of any size, so it is accepted, but not in silence. */
static void warn_of_replication(task *t, const char *name, const json *options) {
    size_t copies = 1;
    if (json_option_size(t, options, "replication_factor", &copies) == STATUS_OK && copies > 1) {
        log_write(LOG_WARNING,
                  "collection %s: replication_factor is %zu, but this machine keeps the only copy",
                  name, copies);
    }
}

static status create_collection(task *t, request *r) {
    const json *body = NULL;
    collection_plan plan = {.name = request_path_part(r, "name")};
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request",
                     "vectors sparse_vectors metadata sharding_method " COLLECTION_TUNING));
    TRY(refuse_unless_empty(t, body));
    TRY(expect_setting(t, body, "sharding_method", "auto"));
    TRY(read_vector_specs(t, json_get(body, "vectors"), &plan));
    TRY(catalog_create(t, request_services(r)->collections, &plan));
    warn_of_replication(t, plan.name, body);
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

/* Bulk loaders switch Qdrant's indexing off and on again with this. There is nothing to switch. */
static status tune_collection(task *t, request *r) {
    target aim;
    const json *body = NULL;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request",
                     "vectors params sparse_vectors metadata " COLLECTION_TUNING));
    TRY(refuse_unless_empty(t, body));
    const json *vectors = json_get(body, "vectors");
    const json *first = NULL;
    if (vectors) {
        TRY(json_expect(t, vectors, "vectors", JSON_OBJECT));
        TRY(json_children(t, vectors, &first));
    }
    JSON_EACH (member, first) {
        TRY(check_fields(t, member, "vectors", VECTOR_TUNING));
        TRY(snapshot_field(t, aim.snapshot, json_key(member).data, &aim.field));
    }
    warn_of_replication(t, request_path_part(r, "name"), json_get(body, "params"));
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status drop_collection(task *t, request *r) {
    bool existed = false;
    TRY(catalog_drop(t, request_services(r)->collections, request_path_part(r, "name"), &existed));
    json_put_bool(reply_result(r), existed);
    return STATUS_OK;
}

static void put_vector_spec(json_writer *w, const vector_spec *spec) {
    json_begin_object(w);
    json_put_u64(json_name(w, "size"), spec->size);
    json_put_string(json_name(w, "distance"), distance_name(spec->distance));
    json_end_object(w);
}

static void put_vector_specs(json_writer *w, const snapshot *s) {
    if (snapshot_field_count(s) == 1 && snapshot_field_at(s, 0)->spec.name[0] == '\0') {
        put_vector_spec(w, &snapshot_field_at(s, 0)->spec);
        return;
    }
    json_begin_object(w);
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_spec *spec = &snapshot_field_at(s, i)->spec;
        put_vector_spec(json_name(w, spec->name), spec);
    }
    json_end_object(w);
}

/* The clients require these settings, so they get Qdrant's defaults. */
static void put_config(json_writer *w, const snapshot *s) {
    json_begin_object(w);
    json_begin_object(json_name(w, "params"));
    put_vector_specs(json_name(w, "vectors"), s);
    json_put_u64(json_name(w, "shard_number"), 1);
    json_put_u64(json_name(w, "replication_factor"), 1);
    json_end_object(w);
    json_put_raw(json_name(w, "hnsw_config"),
                 span_of("{\"m\":16,\"ef_construct\":100,\"full_scan_threshold\":10000}"));
    json_put_raw(json_name(w, "optimizer_config"),
                 span_of("{\"default_segment_number\":0,\"flush_interval_sec\":5}"));
    json_end_object(w);
}

static status describe_collection(task *t, request *r) {
    target aim;
    TRY(target_open(t, r, &aim));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_string(json_name(w, "status"), "green");
    json_put_string(json_name(w, "optimizer_status"), "ok");
    json_put_u64(json_name(w, "points_count"), snapshot_point_count(aim.snapshot));
    json_put_u64(json_name(w, "indexed_vectors_count"), 0);
    json_put_u64(json_name(w, "segments_count"), snapshot_range_count(aim.snapshot));
    put_config(json_name(w, "config"), aim.snapshot);
    TRY(put_payload_schema(t, json_name(w, "payload_schema"), aim.snapshot));
    json_end_object(w);
    return STATUS_OK;
}

const route collection_routes[] = {
    {"GET", "/", describe_service, ROUTE_INSTANT, ""},
    {"GET", "/collections", list_collections, 0, ""},
    {"GET", "/collections/{name}", describe_collection, 0, ""},
    {"GET", "/collections/{name}/exists", collection_exists, 0, ""},
    {"PUT", "/collections/{name}", create_collection, ROUTE_WRITES, ""},
    {"PATCH", "/collections/{name}", tune_collection, ROUTE_WRITES, ""},
    {"DELETE", "/collections/{name}", drop_collection, ROUTE_WRITES, ""},
    {"PUT", "/collections/{name}/index", create_payload_index, ROUTE_WRITES, ""},
    {"DELETE", "/collections/{name}/index/{key}", drop_payload_index, ROUTE_WRITES, ""},
    {0},
};
