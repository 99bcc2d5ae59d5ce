/* The cluster as this node sees it, for people. It waits for nothing. */
#include "core/cluster/log/append.h"

enum { OTHER_PROBLEMS = 8 };
static const double TWIN_SECONDS = 3;

static status add_problem(task *t, cluster_report *report, const char *text) {
    report->problems[report->problem_count] = task_copy_text(t, span_of(text));
    return report->problems[report->problem_count++] ? STATUS_OK : STATUS_NO_MEMORY;
}

static status add_if_failed(task *t, cluster_report *report, status checked) {
    return checked == STATUS_OK ? STATUS_OK : add_problem(t, report, t->message);
}

static status check_node(task *t, cluster *cl, const node *n) {
    if (n->run == cl->run) {
        return cluster_check_ready(t, cl);
    }
    return n->state == NODE_READY ? STATUS_OK
                                  : fail(t, STATUS_BUSY, "node %s, of shard %u, is %s", n->name,
                                         n->shard, node_state_phrase(n->state));
}

static status find_problems(task *t, cluster *cl, cluster_report *out) {
    TRY(TASK_RESERVE(t, out->problems, out->node_count + OTHER_PROBLEMS));
    TRY(add_if_failed(t, out, out->has_quorum ? STATUS_OK : fail_without_quorum(t, cl)));
    TRY(add_if_failed(t, out, check_shards(t, cl, out->nodes, out->node_count, NULL)));
    TRY(add_if_failed(t, out, log_check_room(t, cl)));
    for (size_t i = 0; i < out->node_count; i++) {
        TRY(add_if_failed(t, out, check_node(t, cl, &out->nodes[i])));
    }
    bool has_twin = cl->twin_heard_at > 0 && clock_seconds() < cl->twin_heard_at + TWIN_SECONDS;
    return has_twin ? add_problem(t, out, "another node is running under this node's name")
                    : STATUS_OK;
}

status cluster_describe(task *t, cluster *cl, cluster_report *out) {
    *out = (cluster_report){&cl->options,          cl->id,
                            bus_server(cl->bus),   stream_has_quorum(&cl->stream),
                            cl->log_first,         log_reader_last(cl->reader),
                            .bytes = cl->log_bytes};
    TRY(roster_list(t, cl->roster, &out->nodes, &out->node_count));
    for (node *n = out->nodes; n < out->nodes + out->node_count; n++) {
        if (n->run == cl->run) {
            n->applied = cluster_applied(cl);
            n->state = cluster_state(cl);
        }
        out->last = max_size(out->last, n->applied);
    }
    return find_problems(t, cl, out);
}
