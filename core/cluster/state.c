/* Where this node stands, and what that lets a request do. */
#include "core/cluster/state.h"

#include <stdio.h>

#include "core/base/bitmap.h"
#include "core/base/log.h"
#include "core/cluster/log/append.h"

/* A node that has only just started, or a shard whose node has, is worth a short wait. */
static const double START_SECONDS = 1;

void cluster_set_state(cluster *cl, node_state state, const char *trouble) {
    pthread_mutex_lock(&cl->lock);
    bool is_news = !cl->is_halted && (cl->state != state || strcmp(cl->trouble, trouble) != 0);
    if (is_news) {
        cl->state = state;
        snprintf(cl->trouble, sizeof cl->trouble, "%s", trouble);
        pthread_cond_broadcast(&cl->progress);
    }
    pthread_mutex_unlock(&cl->lock);
    if (is_news) {
        log_write(state == NODE_STALLED ? LOG_ERROR : LOG_INFO, "node %s is %s%s%s",
                  cl->options.node, node_state_phrase(state), trouble[0] ? ": " : "", trouble);
        routine_wake(&cl->pulse);
    }
}

node_state cluster_state(cluster *cl) {
    pthread_mutex_lock(&cl->lock);
    node_state state = cl->state;
    pthread_mutex_unlock(&cl->lock);
    return state;
}

void cluster_halt(cluster *cl, const char *reason) {
    cl->is_verified = false;
    cluster_set_state(cl, NODE_STALLED, reason);
    pthread_mutex_lock(&cl->lock);
    cl->is_halted = true;
    pthread_mutex_unlock(&cl->lock);
}

uint64_t cluster_applied(cluster *cl) {
    pthread_mutex_lock(&cl->lock);
    uint64_t applied = cl->applied;
    pthread_mutex_unlock(&cl->lock);
    return applied;
}

log_head cluster_catalog_head(cluster *cl) {
    pthread_mutex_lock(&cl->lock);
    log_head head = cl->saved.catalog_head;
    pthread_mutex_unlock(&cl->lock);
    return head;
}

bool cluster_is_ready(cluster *cl) {
    return cluster_state(cl) == NODE_READY;
}

status fail_without_quorum(task *t, cluster *cl) {
    return fail(t, STATUS_BUSY, "there is no quorum: %s",
                bus_server(cl->bus)
                    ? "most of the NATS servers are down, cut off or choosing a leader"
                    : "this node cannot reach any NATS server");
}

/* With the lock. */
static status fail_in_state(task *t, const cluster *cl) {
    return fail(t, STATUS_BUSY, "node %s is %s%s%s", cl->options.node, node_state_phrase(cl->state),
                cl->trouble[0] ? ": " : "", cl->trouble);
}

status cluster_check_ready(task *t, cluster *cl) {
    pthread_mutex_lock(&cl->lock);
    status result = cl->state == NODE_READY ? STATUS_OK : fail_in_state(t, cl);
    pthread_mutex_unlock(&cl->lock);
    return result;
}

status cluster_await(task *t, cluster *cl, uint64_t sequence) {
    status result = STATUS_OK;
    bool has_quorum = true;
    log_reader_expect(cl->reader, sequence);
    pthread_mutex_lock(&cl->lock);
    while (cl->applied < sequence && result == STATUS_OK &&
           (has_quorum = stream_has_quorum(&cl->stream))) {
        result = cl->state == NODE_READY || cl->state == NODE_CATCHING_UP
                     ? task_wait(t, &cl->progress, &cl->lock)
                     : fail_in_state(t, cl);
    }
    pthread_mutex_unlock(&cl->lock);
    return has_quorum ? result : fail_without_quorum(t, cl);
}

static status await_ready(task *t, cluster *cl, double until) {
    status result = STATUS_OK;
    pthread_mutex_lock(&cl->lock);
    while (cl->state != NODE_READY && result == STATUS_OK) {
        result = clock_seconds() < until && !cl->is_halted
                     ? task_wait_until(t, &cl->progress, &cl->lock, until)
                     : fail_in_state(t, cl);
    }
    bool is_behind = cl->state == NODE_CATCHING_UP;
    pthread_mutex_unlock(&cl->lock);
    return result == STATUS_BUSY && is_behind && !stream_has_quorum(&cl->stream)
               ? fail_without_quorum(t, cl)
               : result;
}

status cluster_await_ready(task *t, cluster *cl) {
    return await_ready(t, cl, INFINITY);
}

static bool has_node_up(const node *nodes, size_t count, size_t shard) {
    for (size_t i = 0; i < count; i++) {
        if (node_serves_shard(&nodes[i], shard)) {
            return true;
        }
    }
    return false;
}

status check_shards(task *t, cluster *cl, const node *nodes, size_t count, const uint64_t *wanted) {
    buffer list = {0};
    size_t missing = 0;
    for (size_t shard = 0; shard < cl->options.shard.count; shard++) {
        if (shard != cl->options.shard.index && (!wanted || bitmap_get(wanted, shard)) &&
            !has_node_up(nodes, count, shard)) {
            buffer_printf(&list, "%sshard %zu", missing++ ? ", " : "", shard);
        }
    }
    if (missing > 0) {
        task_describe(t, "%.*s of %u %s missing: no node that holds %s is up", (int)list.size,
                      list.size ? list.data : "", cl->options.shard.count,
                      missing > 1 ? "are" : "is", missing > 1 ? "them" : "it");
    }
    buffer_free(&list);
    return missing > 0 ? STATUS_BUSY : STATUS_OK;
}

/* The log would keep a write for a missing shard, but nothing could trim it or read it back. */
static status check_writable(task *t, cluster *cl, work_kind work) {
    node *nodes = NULL;
    size_t count = 0;
    task_mark mark = task_take_mark(t);
    TRY(roster_list(t, cl->roster, &nodes, &count));
    TRY(check_shards(t, cl, nodes, count, NULL));
    task_rewind(t, mark);
    return work == WORK_DELETE ? STATUS_OK : log_check_room(t, cl);
}

status cluster_admit(task *t, cluster *cl, work_kind work) {
    node_state state = cluster_state(cl);
    if (work == WORK_READ && t->may_be_stale && state != NODE_COPYING) {
        return STATUS_OK;
    }
    TRY(await_ready(t, cl, state == NODE_CATCHING_UP ? clock_seconds() + START_SECONDS : 0));
    TRY(log_barrier(t, cl));
    return work == WORK_READ ? STATUS_OK : check_writable(t, cl, work);
}
