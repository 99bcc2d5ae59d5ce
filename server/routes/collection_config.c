/* The names, bounds and presets are those of Qdrant's specification. */
#include "server/routes/collection_config.h"

#include "core/payload/scan.h"
#include "server/routes/setting.h"
#include "server/routes/vector_specs.h"

enum { MOST_SETTINGS_BYTES = 1 << 20 };

#define MEMORY_SETTING                                                                             \
    { "memory", SETTING_CHOICE, .choices = "cold cached pinned" }

static const setting placement[] = {MEMORY_SETTING, {0}};

static const setting params_settings[] = {
    {"shard_number", SETTING_COUNT, "1", .least = 1},
    {"replication_factor", SETTING_COUNT, "1", .least = 1},
    {"write_consistency_factor", SETTING_COUNT, "1", .least = 1},
    {"read_fan_out_factor", .type = SETTING_COUNT},
    {"read_fan_out_delay_ms", .type = SETTING_COUNT},
    {"on_disk_payload", SETTING_FLAG, .preset = "true"},
    {"payload", SETTING_GROUP, .members = placement},
    {"id_tracker", SETTING_GROUP, .members = placement},
    {0}};

static const setting hnsw[] = {
    {"m", SETTING_COUNT, .preset = "16"},
    {"ef_construct", SETTING_COUNT, "100", .least = 4},
    {"full_scan_threshold", SETTING_COUNT, .preset = "10000"},
    {"max_indexing_threads", SETTING_COUNT, .preset = "0"},
    {"on_disk", SETTING_FLAG, .preset = "false"},
    MEMORY_SETTING,
    {"payload_m", .type = SETTING_COUNT},
    {"inline_storage", .type = SETTING_FLAG},
    {"indexing_algorithm", SETTING_CHOICE, .choices = "auto hnsw"},
    {"indexing_effort", SETTING_CHOICE, .choices = "low medium high xhigh"},
    {0}};

static const setting optimizer[] = {
    {"deleted_threshold", SETTING_NUMBER, "0.2", .most = 1},
    {"vacuum_min_vector_number", SETTING_COUNT, "1000", .least = 100},
    {"default_segment_number", SETTING_COUNT, .preset = "0"},
    {"max_segment_size", SETTING_COUNT, "null", .least = 1},
    {"memmap_threshold", SETTING_COUNT, .preset = "null"},
    {"indexing_threshold", SETTING_COUNT, .preset = "10000"},
    {"flush_interval_sec", SETTING_COUNT, .preset = "5"},
    {"max_optimization_threads", SETTING_COUNT, "null", .reset = "auto"},
    {"prevent_unoptimized", .type = SETTING_FLAG},
    {0}};

static const setting wal[] = {{"wal_capacity_mb", SETTING_COUNT, "32", .least = 1},
                              {"wal_segments_ahead", SETTING_COUNT, .preset = "0"},
                              {"wal_retain_closed", SETTING_COUNT, .preset = "1"},
                              {0}};

#define ALWAYS_RAM_SETTING                                                                         \
    { "always_ram", .type = SETTING_FLAG }

static const setting scalar[] = {{"type", SETTING_CHOICE, .choices = "int8", .is_required = true},
                                 {"quantile", SETTING_NUMBER, .least = 0.5, .most = 1},
                                 ALWAYS_RAM_SETTING,
                                 MEMORY_SETTING,
                                 {0}};

static const setting product[] = {
    {"compression", SETTING_CHOICE, .choices = "x4 x8 x16 x32 x64", .is_required = true},
    ALWAYS_RAM_SETTING,
    MEMORY_SETTING,
    {0}};

static const setting binary[] = {
    ALWAYS_RAM_SETTING,
    MEMORY_SETTING,
    {"encoding", SETTING_CHOICE, .choices = "one_bit two_bits one_and_half_bits"},
    {"query_encoding", SETTING_CHOICE, .choices = "default binary scalar4bits scalar8bits"},
    {0}};

static const setting turbo[] = {
    ALWAYS_RAM_SETTING,
    MEMORY_SETTING,
    {"bits", SETTING_CHOICE, .choices = "bits1 bits1_5 bits2 bits4 bits8"},
    {0}};

static const setting quantizers[] = {{"scalar", SETTING_GROUP, .members = scalar},
                                     {"product", SETTING_GROUP, .members = product},
                                     {"binary", SETTING_GROUP, .members = binary},
                                     {"turbo", SETTING_GROUP, .members = turbo},
                                     {0}};

#define QUANTIZATION_SETTING                                                                       \
    {                                                                                              \
        "quantization_config", SETTING_ONE_OF, "null", .choices = "scalar product binary turbo",   \
                                                       .members = quantizers, .reset = "Disabled"  \
    }

static const setting dense_tuning[] = {{"hnsw_config", SETTING_GROUP, .members = hnsw},
                                       QUANTIZATION_SETTING,
                                       {"on_disk", .type = SETTING_FLAG},
                                       MEMORY_SETTING,
                                       {0}};

static const setting sparse_index[] = {
    {"full_scan_threshold", .type = SETTING_COUNT},
    {"on_disk", .type = SETTING_FLAG},
    MEMORY_SETTING,
    {"datatype", SETTING_CHOICE, .choices = "float32 float16 uint8"},
    {0}};

static const setting sparse_tuning[] = {{"index", SETTING_GROUP, .members = sparse_index},
                                        {"modifier", SETTING_CHOICE, .choices = "none idf"},
                                        {0}};

static const setting multivector_limits[] = {{"max_vectors", SETTING_COUNT, .least = 1}, {0}};
static const setting sparse_limits[] = {{"max_length", SETTING_COUNT, .least = 1}, {0}};

static const setting strict_mode[] = {
    {"enabled", .type = SETTING_FLAG},
    {"max_query_limit", SETTING_COUNT, .least = 1},
    {"max_timeout", SETTING_COUNT, .least = 1},
    {"unindexed_filtering_retrieve", .type = SETTING_FLAG},
    {"unindexed_filtering_update", .type = SETTING_FLAG},
    {"require_tenant_filter", .type = SETTING_FLAG},
    {"search_max_hnsw_ef", .type = SETTING_COUNT},
    {"search_allow_exact", .type = SETTING_FLAG},
    {"search_max_oversampling", .type = SETTING_NUMBER},
    {"upsert_max_batchsize", .type = SETTING_COUNT},
    {"search_max_batchsize", .type = SETTING_COUNT},
    {"max_collection_vector_size_bytes", .type = SETTING_COUNT},
    {"read_rate_limit", SETTING_COUNT, .least = 1},
    {"write_rate_limit", SETTING_COUNT, .least = 1},
    {"max_collection_payload_size_bytes", .type = SETTING_COUNT},
    {"max_points_count", SETTING_COUNT, .least = 1},
    {"filter_max_conditions", .type = SETTING_COUNT},
    {"condition_max_size", .type = SETTING_COUNT},
    {"multivector_config", SETTING_NAMED_GROUPS, .members = multivector_limits},
    {"sparse_config", SETTING_NAMED_GROUPS, .members = sparse_limits},
    {"max_payload_index_count", .type = SETTING_COUNT},
    {"max_resident_memory_percent", SETTING_COUNT, .least = 1, .most = 100},
    {0}};

/* Every request looks up the first, and so need not scan past the others. */
static const setting config_settings[] = {
    {"strict_mode_config", SETTING_GROUP, .members = strict_mode},
    {"hnsw_config", SETTING_GROUP, "{}", .members = hnsw},
    {"optimizer_config", SETTING_GROUP, "{}", .members = optimizer, .alias = "optimizers_config"},
    {"wal_config", SETTING_GROUP, "{}", .members = wal},
    QUANTIZATION_SETTING,
    {"rescoring_strategy", SETTING_CHOICE, .choices = "by_segment by_shard", .reset = "auto"},
    {"metadata", .type = SETTING_FIELDS},
    {0}};

static const setting vector_settings[] = {
    {"vectors", SETTING_NAMED_GROUPS, .members = dense_tuning},
    {"sparse_vectors", SETTING_NAMED_GROUPS, .members = sparse_tuning},
    {0}};

typedef struct {
    const json *body, *params;
} config_change;

static status merge_config(task *t, const void *context, span stored, span *out) {
    const config_change *change = context;
    json_writer w = {0};
    TRY(buffer_create(t, &w.out));
    json_begin_object(&w);
    TRY(settings_merge(t, &w, config_settings, stored, change->body));
    TRY(settings_merge(t, &w, vector_settings, stored, change->body));
    json_begin_object(json_name(&w, "params"));
    TRY(settings_merge(t, &w, params_settings, scan_find(stored, span_of("params")),
                       change->params));
    json_end_object(&w);
    json_end_object(&w);
    *out = buffer_span(w.out);
    if (out->size > MOST_SETTINGS_BYTES) {
        return fail(t, STATUS_TOO_LARGE,
                    "metadata: with the other settings it may take %d bytes, but would take %zu",
                    MOST_SETTINGS_BYTES, out->size);
    }
    return buffer_status(t, w.out);
}

status config_update(task *t, collection *c, const json *body, const json *params) {
    return collection_revise_settings(t, c, merge_config, &(config_change){body, params});
}

span config_setting(const snapshot *s, const char *name) {
    scanner members = scan_inside(scan_document(snapshot_settings(s)));
    for (span key, value; scan_member(&members, &key, &value);) {
        if (scan_string_equals(key, span_of(name))) {
            return value;
        }
    }
    return (span){0};
}

void put_vector_tuning(json_writer *w, const snapshot *s, const char *group, const char *name) {
    span tuning = scan_find(config_setting(s, group), span_of(name));
    scanner members = scan_inside(scan_document(tuning));
    for (span key, value; scan_member(&members, &key, &value);) {
        json_put_raw(scan_copy_name(w, key), value);
    }
}

void put_collection_params(json_writer *w, const snapshot *s) {
    json_begin_object(w);
    put_vector_specs(w, s);
    settings_show(w, params_settings, config_setting(s, "params"));
    json_end_object(w);
}

void put_config_members(json_writer *w, const snapshot *s) {
    put_collection_params(json_name(w, "params"), s);
    settings_show(w, config_settings, scan_document(snapshot_settings(s)));
}

void put_config_warnings(json_writer *w, const snapshot *s) {
    static const struct {
        const char *group, *name, *harmless, *message;
    } warnings[] = {{"params", "replication_factor", "1",
                     "replication_factor: this machine keeps the only copy"},
                    {"strict_mode_config", "max_collection_payload_size_bytes", "",
                     "max_collection_payload_size_bytes is not enforced"},
                    {"strict_mode_config", "max_resident_memory_percent", "",
                     "max_resident_memory_percent is not enforced: use the daemon's max-memory"}};
    bool has_begun = false;
    for (size_t i = 0; i < COUNT_OF(warnings); i++) {
        span value = scan_find(config_setting(s, warnings[i].group), span_of(warnings[i].name));
        bool is_replicated = i == 0 && snapshot_head(s).sequence > 0;
        if (value.size == 0 || span_equals(value, span_of(warnings[i].harmless)) || is_replicated) {
            continue;
        }
        if (!has_begun) {
            json_begin_array(json_name(w, "warnings"));
            has_begun = true;
        }
        json_begin_object(w);
        json_put_string(json_name(w, "message"), warnings[i].message);
        json_end_object(w);
    }
    if (has_begun) {
        json_end_array(w);
    }
}
