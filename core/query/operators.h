/* What runs each kind of node. Only this folder includes it. */
#pragma once

#include "core/query/query.h"

/* What the nodes of one query_run() share. */
typedef struct {
    const snapshot *snapshot;
    size_t held_points;
} query_context;

/* A source calls this before it makes room for points, to keep the run within max-results. */
status query_hold(task *t, query_context *run, size_t points);

/* Fills one list for each of the nodes, which are all of its kind. */
typedef status source_function(task *t, query_context *run, const query_node *const *nodes,
                               size_t count, point_list *out);
/* Takes one list for each of the node's inputs, and may change or return their points. */
typedef status stage_function(task *t, query_context *run, const query_node *node,
                              const point_list *inputs, point_list *out);

source_function run_nearest, run_ids, run_id_order;
stage_function run_threshold, run_diversify, run_page;
