/* What Qdrant's clients ask about the server. akin sends none of it anywhere by itself, and says
 * more in /stats. */
#include "core/base/clock.h"
#include "server/http/traffic.h"
#include "server/routes/collection_config.h"
#include "server/routes/target.h"

/* The release of Qdrant whose behaviour the routes follow. Its clients check this. */
#define QDRANT_VERSION "1.21.0"

/* What `details_level` adds. */
enum { LEVEL_COLLECTIONS = 1, LEVEL_CONFIG, LEVEL_SHARDS };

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

static size_t count_vectors(const snapshot *s) {
    size_t count = 0;
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        count += snapshot_field_at(s, i)->live_rows;
    }
    return count;
}

static void put_shard(json_writer *w, const snapshot *s) {
    json_begin_object(w);
    json_put_u64(json_name(w, "id"), 0);
    json_begin_object(json_name(w, "local"));
    json_put_string(json_name(w, "status"), "green");
    json_put_u64(json_name(w, "total_optimized_points"), 0);
    json_put_u64(json_name(w, "num_points"), snapshot_point_count(s));
    json_put_u64(json_name(w, "num_vectors"), count_vectors(s));
    json_begin_object(json_name(w, "num_vectors_by_name"));
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i);
        json_put_u64(json_name(w, field->spec.name), field->live_rows);
    }
    json_end_object(w);
    json_end_object(w);
    json_put_raw(json_name(w, "remote"), span_of("[]"));
    json_put_raw(json_name(w, "replicate_states"), span_of("{\"0\":\"Active\"}"));
    json_end_object(w);
}

static void put_collection(json_writer *w, const char *name, const snapshot *s, size_t level) {
    json_begin_object(w);
    if (level < LEVEL_CONFIG) {
        json_put_u64(json_name(w, "vectors"), count_vectors(s));
        json_put_string(json_name(w, "optimizers_status"), "ok");
        put_collection_params(json_name(w, "params"), s);
    } else {
        json_put_string(json_name(w, "id"), name);
        json_begin_object(json_name(w, "config"));
        put_config_members(w, s);
        if (config_setting(s, "rescoring_strategy").size == 0) {
            json_put_string(json_name(w, "rescoring_strategy"), "auto");
        }
        json_end_object(w);
    }
    if (level >= LEVEL_SHARDS) {
        json_begin_array(json_name(w, "shards"));
        put_shard(w, s);
        json_end_array(w);
    }
    json_end_object(w);
}

/* Leaves out one that is damaged, or has been dropped meanwhile. */
static status put_collection_named(task *t, json_writer *w, catalog *cat, const char *name,
                                   size_t level) {
    collection *c = NULL;
    const snapshot *s = NULL;
    status found = catalog_find(t, cat, name, &c);
    found = found == STATUS_OK ? collection_snapshot(t, c, &s) : found;
    if (found == STATUS_OK) {
        put_collection(w, name, s, level);
    }
    return found == STATUS_NOT_FOUND || found == STATUS_DAMAGED ? STATUS_OK : found;
}

static status put_collections(task *t, json_writer *w, catalog *cat, size_t level) {
    catalog_entry *entries = NULL;
    size_t count = 0;
    TRY(catalog_list(t, cat, &entries, &count));
    json_begin_object(w);
    json_put_u64(json_name(w, "number_of_collections"), count);
    if (level >= LEVEL_COLLECTIONS) {
        json_begin_array(json_name(w, "collections"));
        task_mark mark = task_take_mark(t);
        for (size_t i = 0; i < count; i++) {
            TRY(task_check(t));
            TRY(entries[i].collection && !collection_damage(entries[i].collection)
                    ? put_collection_named(t, w, cat, entries[i].name, level)
                    : STATUS_OK);
            task_rewind(t, mark);
        }
        json_end_array(w);
    }
    json_end_object(w);
    return STATUS_OK;
}

static void put_app(json_writer *w, const traffic *counted) {
    time_t started = time(NULL) - (time_t)(clock_seconds() - counted->started);
    struct tm calendar;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&started, &calendar));
    json_begin_object(w);
    json_put_string(json_name(w, "name"), "akin");
    json_put_string(json_name(w, "version"), QDRANT_VERSION);
    json_put_string(json_name(w, "startup"), text);
    json_end_object(w);
}

/* Under Qdrant's name for the route. */
static status put_successes(task *t, json_writer *w, const endpoint *e) {
    static const char ours[] = "/collections/{name}";
    uint64_t count = e->successes;
    uint64_t microseconds = e->success_microseconds;
    if (count == 0) {
        return STATUS_OK;
    }
    const char *path = e->route->path;
    bool has_collection = strncmp(path, ours, strlen(ours)) == 0;
    const char *name = task_format(t, "%s %s%s", e->route->method,
                                   has_collection ? "/collections/{collection_name}" : "",
                                   has_collection ? path + strlen(ours) : path);
    if (!name) {
        return STATUS_NO_MEMORY;
    }
    json_begin_object(json_name(w, name));
    json_begin_object(json_name(w, "200"));
    json_put_u64(json_name(w, "count"), count);
    json_put_double(json_name(w, "avg_duration_micros"), (double)microseconds / (double)count);
    json_put_u64(json_name(w, "total_duration_micros"), microseconds);
    json_end_object(w);
    json_end_object(w);
    return STATUS_OK;
}

static status put_requests(task *t, json_writer *w, const traffic *counted) {
    json_begin_object(w);
    json_begin_object(json_name(w, "rest"));
    json_begin_object(json_name(w, "responses"));
    for (size_t i = 0; i < counted->endpoint_count; i++) {
        TRY(put_successes(t, w, &counted->endpoints[i]));
    }
    json_end_object(w);
    json_end_object(w);
    json_put_raw(json_name(w, "grpc"), span_of("{\"responses\":{}}"));
    json_end_object(w);
    return STATUS_OK;
}

/* It tells one run of the daemon from another. */
static point_id id_of_run(const traffic *counted) {
    uint64_t bits = mix_bits((uint64_t)(counted->started * 1e9));
    return (point_id){bits, mix_bits(bits), .is_uuid = true};
}

static status report_telemetry(task *t, request *r) {
    const json *options = NULL;
    size_t level = 0;
    bool is_anonymous = false;
    TRY(request_parameters_json(t, r, &options));
    TRY(json_option_size(t, options, "details_level", &level));
    TRY(json_option_bool(t, options, "anonymize", &is_anonymous));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_point_id(json_name(w, "id"), id_of_run(request_traffic(r)));
    put_app(json_name(w, "app"), request_traffic(r));
    /* Only the details hold names. */
    TRY(put_collections(t, json_name(w, "collections"), request_services(r)->collections,
                        is_anonymous ? 0 : level));
    json_begin_object(json_name(w, "cluster"));
    json_put_bool(json_name(w, "enabled"), request_services(r)->cluster != NULL);
    json_end_object(w);
    TRY(put_requests(t, json_name(w, "requests"), request_traffic(r)));
    json_end_object(w);
    return STATUS_OK;
}

/* Qdrant's issues advise an index for a slow filter. Here no filter needs one. */
static status list_issues(task *t, request *r) {
    (void)t;
    json_put_raw(reply_result(r), span_of("{\"issues\":[]}"));
    return STATUS_OK;
}

static status clear_issues(task *t, request *r) {
    (void)t;
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

/* Clients poll this until their writes have been optimized. Here there is nothing to wait for. */
static status list_optimizations(task *t, request *r) {
    target aim;
    TRY(target_open(t, r, &aim));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_begin_object(json_name(w, "summary"));
    json_put_u64(json_name(w, "queued_optimizations"), 0);
    json_put_u64(json_name(w, "queued_segments"), 0);
    json_put_u64(json_name(w, "queued_points"), 0);
    json_put_u64(json_name(w, "idle_segments"), snapshot_range_count(aim.snapshot));
    json_end_object(w);
    json_put_raw(json_name(w, "running"), span_of("[]"));
    const char *with = request_parameter(r, "with");
    static const char *const lists[] = {"queued", "completed"};
    for (size_t i = 0; with && i < COUNT_OF(lists); i++) {
        if (strstr(with, lists[i])) {
            json_put_raw(json_name(w, lists[i]), span_of("[]"));
        }
    }
    json_end_object(w);
    return STATUS_OK;
}

const route telemetry_routes[] = {
    {"GET", "/", describe_service, ROUTE_INSTANT, ""},
    {"GET", "/telemetry", report_telemetry, ROUTE_LOCAL, "anonymize details_level per_collection"},
    {"GET", "/issues", list_issues, ROUTE_INSTANT, ""},
    {"DELETE", "/issues", clear_issues, ROUTE_WRITES | ROUTE_LOCAL, ""},
    {"GET", "/collections/{name}/optimizations", list_optimizations, 0, "with completed_limit"},
    {0},
};
