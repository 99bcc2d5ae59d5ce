/* How the data is spread: over a cluster's nodes, or on one machine as one shard. */
#include "server/routes/cluster.h"

#include "server/routes/target.h"
#include "server/status/nodes.h"

status prepare_in_cluster(task *t, request *r) {
    const route *served = request_route(r);
    if (served->flags & (ROUTE_LOCAL | ROUTE_INSTANT | ROUTE_URGENT | ROUTE_PUBLIC)) {
        return STATUS_OK;
    }
    work_kind work = !route_is_logged(served)                ? WORK_READ
                     : strcmp(served->method, "DELETE") == 0 ? WORK_DELETE
                                                             : WORK_WRITE;
    return cluster_admit(t, request_services(r)->cluster, work);
}

static status describe_cluster(task *t, request *r) {
    cluster *cl = request_services(r)->cluster;
    cluster_report report;
    document *d = NULL;
    TRY(document_create(t, &d));
    document_string(d, d->root, "status", cl ? "enabled" : "disabled");
    if (cl) {
        TRY(cluster_describe(t, cl, &report));
        put_cluster(d, d->root, &report);
        put_peers(d, d->root, &report);
    }
    return document_print(t, d, reply_result(r));
}

static status forget_node(task *t, request *r) {
    cluster *cl = request_services(r)->cluster;
    bool existed = false;
    TRY(cl ? cluster_forget(t, cl, request_path_part(r, "node"), &existed)
           : fail(t, STATUS_INVALID, "this daemon is not part of a cluster"));
    json_put_bool(reply_result(r), existed);
    return STATUS_OK;
}

static void put_remote_shards(json_writer *w, const cluster_report *report) {
    json_begin_array(w);
    for (const node *n = report->nodes; n < report->nodes + report->node_count; n++) {
        if (strcmp(n->name, report->options->node) != 0) {
            json_begin_object(w);
            json_put_u64(json_name(w, "shard_id"), n->shard);
            json_put_u64(json_name(w, "peer_id"), peer_id_of(n->name));
            json_put_string(json_name(w, "state"), n->state == NODE_READY  ? "Active"
                                                   : n->state == NODE_DOWN ? "Dead"
                                                                           : "Recovery");
            json_end_object(w);
        }
    }
    json_end_array(w);
}

/* Every node has every point, whichever shard has its vectors. */
static status describe_shards(task *t, request *r) {
    cluster *cl = request_services(r)->cluster;
    cluster_report report = {.options = &(cluster_options){.shard.count = 1}};
    target aim;
    TRY(target_open(t, r, &aim));
    TRY(cl ? cluster_describe(t, cl, &report) : STATUS_OK);
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_u64(json_name(w, "peer_id"), cl ? peer_id_of(report.options->node) : 0);
    json_put_u64(json_name(w, "shard_count"), report.options->shard.count);
    json_begin_array(json_name(w, "local_shards"));
    json_begin_object(w);
    json_put_u64(json_name(w, "shard_id"), report.options->shard.index);
    json_put_u64(json_name(w, "points_count"), snapshot_point_count(aim.snapshot));
    json_put_string(json_name(w, "state"), "Active");
    json_end_object(w);
    json_end_array(w);
    put_remote_shards(json_name(w, "remote_shards"), &report);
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
    {"GET", "/cluster", describe_cluster, ROUTE_URGENT, ""},
    {"DELETE", "/cluster/nodes/{node}", forget_node, ROUTE_WRITES | ROUTE_LOCAL, ""},
    {"GET", "/collections/{name}/cluster", describe_shards, 0, ""},
    {"GET", "/collections/{name}/shards", list_shard_keys, 0, ""},
    {0},
};
