/* The neighbour graph as a reply. Every row's neighbours are sent before any row's scores, so rows
 * are found as they are first needed, and are kept until they are needed again. */
#include "server/routes/query_neighbors.h"

#include "core/json/text.h"
#include "core/query/neighbors.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/formats/npy_header.h"
#include "server/formats/spill.h"
#include "server/routes/fields.h"
#include "server/routes/target.h"
#include "server/status/jobs.h"

typedef struct {
    neighbor_graph graph;
    spill *found;
    size_t row_bytes;
    _Atomic size_t *found_rows;
    scored_point *round; /* room for graph.round_rows rows */
} graph_reply;

static status find_round(task *t, graph_reply *g) {
    size_t first = *g->found_rows;
    size_t count = min_size(g->graph.round_rows, g->graph.rows.count - first);
    TRY(neighbors_find(t, &g->graph, first, count, g->round));
    TRY(spill_write(t, g->found, first * g->row_bytes, g->round, count * g->row_bytes));
    *g->found_rows = first + count;
    return STATUS_OK;
}

/* Leaves the rows in g->round. */
static status read_rows(task *t, graph_reply *g, size_t first, size_t count) {
    while (*g->found_rows < first + count) {
        TRY(find_round(t, g));
    }
    return spill_read(t, g->found, first * g->row_bytes, g->round, count * g->row_bytes);
}

static status fill_ids(task *t, void *context, size_t first, size_t count, void *out) {
    (void)t;
    const neighbor_graph *graph = context;
    point_id *ids = out;
    for (size_t i = 0; i < count; i++) {
        ids[i] = snapshot_point_id(graph->snapshot, graph->rows.points[first + i].slot);
    }
    return STATUS_OK;
}

static status fill_neighbors(task *t, void *context, size_t first, size_t count, void *out) {
    graph_reply *g = context;
    point_id *ids = out;
    TRY(read_rows(t, g, first, count));
    for (size_t i = 0; i < count * g->graph.columns; i++) {
        ids[i] = snapshot_point_id(g->graph.snapshot, g->round[i].slot);
    }
    return STATUS_OK;
}

static status fill_scores(task *t, void *context, size_t first, size_t count, void *out) {
    graph_reply *g = context;
    float *scores = out;
    TRY(read_rows(t, g, first, count));
    for (size_t i = 0; i < count * g->graph.columns; i++) {
        scores[i] = g->round[i].score;
    }
    return STATUS_OK;
}

static status read_request(task *t, request *r, target *aim, neighbors_query *out) {
    const json *options = NULL;
    *out = (neighbors_query){.limit = DEFAULT_LIMIT};
    TRY(matrix_request_options(t, r, NEIGHBORS_OPTIONS, &options));
    if (json_get(options, "queries") || span_starts_with(request_body(r), NPY_MAGIC)) {
        return fail(t, STATUS_INVALID,
                    "points/neighbors takes no queries: the collection's own points are its "
                    "queries. For others, use points/query/matrix");
    }
    TRY(read_positive(t, options, "limit", &out->limit));
    TRY(json_option_bool(t, options, "include_self", &out->include_self));
    TRY(read_search_params(t, options, &out->params));
    TRY(target_read(t, aim, options));
    out->field = aim->field->index;
    out->filter = aim->filter;
    return STATUS_OK;
}

status post_neighbors(task *t, request *r) {
    const services *served = request_services(r);
    target aim;
    neighbors_query query;
    graph_reply g;
    TRY(target_open(t, r, &aim));
    TRY(read_request(t, r, &aim, &query));
    TRY(neighbors_open(t, aim.snapshot, &query, &g.graph));
    size_t rows = g.graph.rows.count;
    size_t columns = g.graph.columns;
    size_t round = g.graph.round_rows;
    g.row_bytes = columns * sizeof *g.round;
    TRY(spill_create(t, served->folder, multiply_sizes(rows, g.row_bytes), &g.found));
    TRY(TASK_RESERVE(t, g.round, min_size(round, rows) * columns));
    TRY(job_list_add(t, served->jobs, "neighbors", request_path_part(r, "name"), rows,
                     &g.found_rows));
    /* Before anything is sent, so that an early failure is a proper error. */
    TRY(find_round(t, &g));
    reply_array arrays[] = {
        {"ids", ARRAY_POINT_ID, 1, rows, .fill = fill_ids, .context = &g.graph,
         .slice_rows = round},
        {"neighbors", ARRAY_POINT_ID, 2, rows, columns, .fill = fill_neighbors, .context = &g,
         .slice_rows = round, .is_main = true},
        {"scores", ARRAY_FLOAT, 2, rows, columns, .fill = fill_scores, .context = &g,
         .slice_rows = round},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}
