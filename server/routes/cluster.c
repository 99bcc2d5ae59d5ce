/* How the data is spread: one machine, on which each collection is one shard. */
#include "server/routes/target.h"

static status describe_cluster(task *t, request *r) {
    (void)t;
    json_put_raw(reply_result(r), span_of("{\"status\":\"disabled\"}"));
    return STATUS_OK;
}

static status describe_shards(task *t, request *r) {
    target aim;
    TRY(target_open(t, r, &aim));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_u64(json_name(w, "peer_id"), 0);
    json_put_u64(json_name(w, "shard_count"), 1);
    json_begin_array(json_name(w, "local_shards"));
    json_begin_object(w);
    json_put_u64(json_name(w, "shard_id"), 0);
    json_put_u64(json_name(w, "points_count"), snapshot_point_count(aim.snapshot));
    json_put_string(json_name(w, "state"), "Active");
    json_end_object(w);
    json_end_array(w);
    json_put_raw(json_name(w, "remote_shards"), span_of("[]"));
    json_put_raw(json_name(w, "shard_transfers"), span_of("[]"));
    json_end_object(w);
    return STATUS_OK;
}

static status list_shard_keys(task *t, request *r) {
    target aim;
    TRY(target_open(t, r, &aim));
    json_put_raw(reply_result(r), span_of("{\"shard_keys\":null}"));
    return STATUS_OK;
}

const route cluster_routes[] = {
    {"GET", "/cluster", describe_cluster, ROUTE_INSTANT, ""},
    {"GET", "/collections/{name}/cluster", describe_shards, 0, ""},
    {"GET", "/collections/{name}/shards", list_shard_keys, 0, ""},
    {0},
};
