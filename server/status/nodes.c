#include "server/status/nodes.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/clock.h"

static uint64_t lag_of(const cluster_report *report, const node *n) {
    return report->last - n->applied;
}

static void put_node(document *d, cJSON *to, const cluster_report *report, const node *n) {
    document_string(d, to, "name", n->name);
    document_u64(d, to, "shard", n->shard);
    document_string(d, to, "state", node_state_name(n->state));
    document_u64(d, to, "applied", n->applied);
    document_u64(d, to, "lag", lag_of(report, n));
    document_float(d, to, "silent_seconds", (float)(clock_seconds() - n->heard_at));
}

void put_cluster(document *d, cJSON *to, const cluster_report *report) {
    const cluster_options *own = report->options;
    char id[32];
    snprintf(id, sizeof id, "%016" PRIx64, report->id);
    document_string(d, to, "name", own->name);
    document_string(d, to, "id", id);
    document_string(d, to, "node", own->node);
    document_u64(d, to, "shard", own->shard.index);
    document_u64(d, to, "shards", own->shard.count);
    document_bool(d, to, "quorum", report->has_quorum);
    document_string(d, to, "server", report->server);
    cJSON *log = document_object(d, to, "log");
    document_u64(d, log, "first", report->first);
    document_u64(d, log, "last", report->last);
    document_u64(d, log, "bytes", report->bytes);
    cJSON *nodes = document_array(d, to, "nodes");
    for (size_t i = 0; i < report->node_count; i++) {
        put_node(d, document_object(d, nodes, NULL), report, &report->nodes[i]);
    }
}

/* Small enough for JavaScript. */
uint64_t peer_id_of(const char *node_name) {
    return stored_checksum(span_of(node_name), 0) >> 11;
}

/* NATS runs the elections, so no node has a term, a role or a vote. */
void put_peers(document *d, cJSON *to, const cluster_report *report) {
    cJSON *peers = document_object(d, to, "peers");
    cJSON *raft = document_object(d, to, "raft_info");
    cJSON *thread = document_object(d, to, "consensus_thread_status");
    char text[32];
    for (const node *n = report->nodes; n < report->nodes + report->node_count; n++) {
        snprintf(text, sizeof text, "%" PRIu64, peer_id_of(n->name));
        document_string(d, document_object(d, peers, text), "uri", n->name);
        if (strcmp(n->name, report->options->node) == 0) {
            document_u64(d, raft, "pending_operations", lag_of(report, n));
        }
    }
    document_u64(d, to, "peer_id", peer_id_of(report->options->node));
    document_u64(d, raft, "term", 0);
    document_u64(d, raft, "commit", report->last);
    document_bool(d, raft, "is_voter", false);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    document_string(d, thread, "consensus_thread_status", "working");
    document_string(d, thread, "last_update", text);
    document_object(d, to, "message_send_failures");
}

static void expose_nodes(exposition *e, const cluster_report *report, bool of_lag) {
    for (const node *n = report->nodes; n < report->nodes + report->node_count; n++) {
        char shard[16];
        snprintf(shard, sizeof shard, "%u", n->shard);
        expose_sample(e, (labels){{{"node", n->name}, {"shard", shard}}},
                      of_lag ? (double)lag_of(report, n) : n->state == NODE_READY);
    }
}

void expose_cluster(exposition *e, const cluster_report *report) {
    const cluster_options *own = report->options;
    expose_single(e, "akin_cluster_quorum", "1 while NATS acknowledges this node's messages.",
                  report->has_quorum);
    expose_single(e, "akin_cluster_log_bytes", "Size of the log on NATS.", (double)report->bytes);
    expose_single(e, "akin_cluster_log_limit_bytes", "The setting cluster-log-size.",
                  (double)own->log_bytes);
    expose_family(e, "akin_cluster_node_ready", "gauge",
                  "1 while the node is heard, and has caught up.");
    expose_nodes(e, report, false);
    expose_family(e, "akin_cluster_node_lag", "gauge",
                  "Messages of the log that the node has yet to apply.");
    expose_nodes(e, report, true);
    expose_family(e, "akin_cluster_shard_copies", "gauge", "Ready nodes that hold the shard.");
    for (uint32_t shard = 0; shard < own->shard.count; shard++) {
        char text[16];
        size_t copies = 0;
        for (size_t i = 0; i < report->node_count; i++) {
            copies += report->nodes[i].shard == shard && report->nodes[i].state == NODE_READY;
        }
        snprintf(text, sizeof text, "%u", shard);
        expose_sample(e, (labels){{{"shard", text}}}, (double)copies);
    }
}
