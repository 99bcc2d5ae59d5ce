/* Creating, describing, listing and dropping collections. */
#include "core/base/log.h"
#include "core/cluster/indexes.h"
#include "server/routes/collection_config.h"
#include "server/routes/fields.h"
#include "server/routes/listing.h"
#include "server/routes/payload_index.h"
#include "server/routes/target.h"
#include "server/routes/vector_specs.h"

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

/* Clients send the factor to servers of any size, so it is accepted, but not in silence. */
static void warn_of_replication(task *t, const char *name, const json *options) {
    size_t copies = 1;
    if (!t->runtime->replicator &&
        json_option_size(t, options, "replication_factor", &copies) == STATUS_OK && copies > 1) {
        log_write(LOG_WARNING,
                  "collection %s: replication_factor is %zu, but this machine keeps the only copy",
                  name, copies);
    }
}

static status configure_draft(task *t, collection *draft, void *body) {
    return config_update(t, draft, body, body);
}

static status create_collection(task *t, request *r) {
    const json *body = NULL;
    int is_custom = 0;
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request",
                     COLLECTION_SETTINGS " " COLLECTION_PARAMS " sharding_method"));
    TRY(json_option_choice(t, body, "sharding_method", "auto custom", &is_custom));
    if (is_custom) {
        return fail(t, STATUS_INVALID, "sharding_method: `custom` is not supported, only `auto`");
    }
    collection_plan plan = {request_path_part(r, "name"), .fill = configure_draft,
                            .context = (void *)body};
    TRY(read_vector_specs(t, body, &plan));
    TRY(catalog_create(t, request_services(r)->collections, &plan));
    warn_of_replication(t, plan.name, body);
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status update_collection(task *t, request *r) {
    target aim;
    const json *body = NULL;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", COLLECTION_SETTINGS " params " COLLECTION_PARAMS));
    const json *params = json_get(body, "params") ? json_get(body, "params") : body;
    TRY(json_expect(t, params, "params", JSON_OBJECT));
    TRY(check_vector_changes(t, body, aim.snapshot));
    TRY(config_update(t, aim.collection, body, params));
    warn_of_replication(t, collection_name(aim.collection), params);
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status drop_collection(task *t, request *r) {
    bool existed = false;
    TRY(catalog_drop(t, request_services(r)->collections, request_path_part(r, "name"), &existed));
    json_put_bool(reply_result(r), existed);
    return STATUS_OK;
}

static status describe_collection(task *t, request *r) {
    target aim;
    size_t indexed = 0;
    TRY(target_open(t, r, &aim));
    cluster *cl = request_services(r)->cluster;
    TRY(cl ? cluster_count_indexed(t, cl, aim.snapshot, &indexed)
           : index_count_points(t, aim.snapshot, &indexed));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_string(json_name(w, "status"), "green");
    json_put_string(json_name(w, "optimizer_status"), "ok");
    put_config_warnings(w, aim.snapshot);
    json_put_u64(json_name(w, "points_count"), snapshot_point_count(aim.snapshot));
    json_put_u64(json_name(w, "indexed_vectors_count"), indexed);
    json_put_u64(json_name(w, "segments_count"), snapshot_range_count(aim.snapshot));
    json_begin_object(json_name(w, "config"));
    put_config_members(w, aim.snapshot);
    json_end_object(w);
    json_put_raw(json_name(w, "update_queue"), span_of("{\"length\":0}"));
    TRY(put_payload_schema(t, json_name(w, "payload_schema"), aim.snapshot));
    json_end_object(w);
    return STATUS_OK;
}

const route collection_routes[] = {
    {"GET", "/collections", list_collections, 0, ""},
    {"GET", "/collections/{name}", describe_collection, 0, ""},
    {"GET", "/collections/{name}/exists", collection_exists, 0, ""},
    {"PUT", "/collections/{name}", create_collection, ROUTE_WRITES, ""},
    {"PATCH", "/collections/{name}", update_collection, ROUTE_WRITES, ""},
    {"DELETE", "/collections/{name}", drop_collection, ROUTE_WRITES, ""},
    {"PUT", "/collections/{name}/index", create_payload_index, ROUTE_WRITES, ""},
    {"DELETE", "/collections/{name}/index/{key}", drop_payload_index, ROUTE_WRITES, ""},
    {0},
};
