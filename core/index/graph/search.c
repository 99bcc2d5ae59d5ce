/* Decides which queries the graph answers, walks it for them, and scores the best finds exactly. */
#include "core/index/graph/search.h"

#include <math.h>

#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/compute/crossovers.h"
#include "core/index/graph/following.h"
#include "core/index/graph/walk.h"
#include "core/index/tuning.h"
#include "core/vectors/dense/rows.h"

enum {
    MOST_BREADTH = 1 << 14,
    /* A walk keeps between a half and three times its breadth, as the query is easy or hard. */
    NARROWING = 2,
    WIDENING = 3,
    DESCENT_VISITS = 16,
    /* A walk that takes so many times the expected visits has met a filter that leaves out the rows
     * around the query. Those beyond may lie in any direction, so it is left to an exact scan. */
    PATIENCE = 5,
    STEP_QUERIES = 16,
    RESCORED_AT_ONCE = 64
};

bool graph_is_steered(const search_params *params) {
    return params->breadth > 0;
}

void graph_effort_range(const index_cover *cover, size_t limit, index_effort *least,
                        index_effort *most) {
    *least = (index_effort){limit + limit / 4, 0};
    *most = (index_effort){min_size(max_size(cover->field->live_rows, 2 * limit), MOST_BREADTH), 0};
}

static double expected_visits(const graph *g, const index_search *s) {
    double thinning = (double)g->nodes.count / (double)s->asked.mask.count;
    return 1.5 * (double)(s->effort.breadth + s->copies) * thinning + DESCENT_VISITS;
}

static double walk_seconds(const graph *g, const index_search *s) {
    return expected_visits(g, s) *
           (SECONDS_A_VISIT + SECONDS_A_VISITED_CELL * (double)g->nodes.space->size);
}

static double scan_seconds(const index_cover *cover, const index_search *s) {
    return dense_top_seconds(cover->field->view, &s->asked);
}

/* The GPU scans exactly, if it holds the rows and would be done before the cores are. */
static bool is_sooner_on_gpu(task *t, const index_cover *cover, const index_batch *batch) {
    const vector_view *view = cover->field->view;
    double scans = 0;
    double walks = 0;
    for (index_search *s = batch->searches; s < batch->searches + batch->count; s++) {
        scans += s->effort.breadth ? scan_seconds(cover, s) : 0;
        walks += s->effort.breadth ? walk_seconds(cover->contents, s) : 0;
    }
    size_t threads = min_size(divide_up(batch->count + 1, STEP_QUERIES), parallel_width(t));
    return compute_gpu_seconds(t, OP_DENSE_TOP, scans) < walks / (double)threads &&
           compute_resident_bytes(t->runtime->compute, view->table_id) >=
               cover->field->live_rows * view->size * sizeof(float);
}

status graph_choose_efforts(task *t, const index_cover *cover, const index_batch *batch) {
    const graph *g = cover->contents;
    const search_params *params = batch->params;
    size_t newer = cover->field->view->rows - cover->rows;
    index_search *end = batch->searches + batch->count;
    for (index_search *s = batch->searches; s < end; s++) {
        double limit = (double)s->asked.limit;
        size_t usual = tuning_effort(batch->tuning, limit).breadth;
        double rescore = fmax((double)params->rescore, limit * params->oversampling);
        s->effort.rescore = (size_t)fmin(rescore, MOST_BREADTH + 1);
        s->effort.breadth = max_size(params->breadth ? params->breadth : usual,
                                     max_size(s->asked.limit, s->effort.rescore));
        /* A client that sets the breadth gets the graph, unless its filter makes that slow. */
        bool is_filtered = s->asked.mask.count + newer < cover->field->live_rows;
        bool is_sooner = params->breadth && !is_filtered
                             ? expected_visits(g, s) < (double)g->nodes.count
                             : walk_seconds(g, s) < scan_seconds(cover, s);
        if (!is_sooner || s->effort.breadth > MOST_BREADTH || !(usual || params->breadth)) {
            s->effort.breadth = 0;
        }
    }
    if (t->backend == BACKEND_GPU || is_sooner_on_gpu(t, cover, batch)) {
        for (index_search *s = batch->searches; s < end; s++) {
            s->effort.breadth = 0;
        }
    }
    return STATUS_OK;
}

typedef struct {
    const task *task;
    const index_cover *cover;
    const graph *graph;
    index_search **searches;
    size_t count;
    walk *walks;  /* two for each worker */
    char *hidden; /* a node for each walk, if there are trials */
} walking;

static walk_plan plan_for(const walking *job, const index_search *s) {
    const graph *g = job->graph;
    size_t limit = s->asked.limit;
    size_t breadth = max_size(s->effort.breadth + s->copies, limit);
    double most_visits = PATIENCE * expected_visits(g, s);
    return (walk_plan){
        .limit = limit,
        .least_breadth = max_size(max_size(breadth / NARROWING, limit), s->effort.rescore),
        .breadth = min_size(breadth * WIDENING, s->asked.mask.count),
        .slack = (float)(layers_top(&g->layers).slope * log((double)breadth / (double)limit)),
        .most_visits = (size_t)fmin(most_visits, (double)g->nodes.count),
        .rows = g->rows,
        .row_count = job->cover->rows,
        .mask = s->asked.mask.bits};
}

static void start(const walking *job, walk *w, const index_search *s) {
    const graph_nodes *nodes = &job->graph->nodes;
    walk_plan plan = plan_for(job, s);
    /* A trial's own node has edges straight to the answer, which a new query would not find. */
    if (s->copies > 0) {
        graph_node *own = (graph_node *)(job->hidden + (w - job->walks) * nodes->node_bytes);
        space_place_row(nodes->space, s->asked.cells, w->spare, own);
        plan.hidden = own;
    }
    space_place_query(nodes->space, s->asked.cells, w->spare, &w->query);
    walk_start(w, &plan);
}

/* A node's cells are off by about 0.3 of its scale in any direction, and its cost by that times the
 * query's distance, or for a product the query's length. Those within three such errors of the last
 * hit may be better than it. */
static size_t count_contenders(const walk *w, const index_search *s) {
    const walk_find *last = &w->found[s->asked.limit - 1];
    float square = space_is_of_products(w->nodes->space) ? w->query.square : 2 * last->distance;
    float doubt = node_at(w->nodes, last->node)->scale * sqrtf(fabsf(square)) +
                  w->query.scale * sqrtf(w->query.square);
    size_t count = min_size(max_size(s->asked.limit, s->effort.rescore), w->found_count);
    while (count < w->found_count && w->found[count].cost <= last->cost + doubt) {
        count++;
    }
    return count;
}

/* The finds are nearly in order already, so an insertion is short. */
static void insert_hit(dense_formula formula, const top_query *query, size_t rank, hit found) {
    uint64_t key = dense_key(formula, found.score, found.row);
    size_t at = min_size(rank, query->limit);
    for (; at > 0 && dense_key(formula, query->hits[at - 1].score, query->hits[at - 1].row) > key;
         at--) {
        if (at < query->limit) {
            query->hits[at] = query->hits[at - 1];
        }
    }
    if (at < query->limit) {
        query->hits[at] = found;
    }
}

static void finish(const walking *job, const walk *w, index_search *s) {
    const vector_view *view = job->cover->field->view;
    bool has_ended = !w->has_given_up && w->found_count >= s->asked.limit;
    size_t count = has_ended ? count_contenders(w, s) : 0;
    /* If the nodes cannot tell any of the finds apart, better rows may have been passed over. */
    s->is_answered = has_ended && (count < w->plan.breadth || count == s->asked.mask.count);
    for (size_t first = 0; s->is_answered && first < count; first += RESCORED_AT_ONCE) {
        uint32_t rows[RESCORED_AT_ONCE];
        float scores[RESCORED_AT_ONCE];
        size_t some = min_size(RESCORED_AT_ONCE, count - first);
        for (size_t i = 0; i < some; i++) {
            rows[i] = job->graph->rows[w->found[first + i].node];
            __builtin_prefetch(dense_row_address(view, rows[i]));
        }
        dense_score_rows(job->task->runtime->isa, view, s->asked.cells, rows, some, scores);
        for (size_t i = 0; i < some; i++) {
            insert_hit(dense_view_of(view)->layout.formula, &s->asked, first + i,
                       (hit){rows[i], scores[i]});
        }
    }
}

/* Two walks take turns, so that each one's next node arrives while the other computes. */
static void search_step(void *context, size_t index, size_t worker) {
    const walking *job = context;
    walk *pair = job->walks + 2 * worker;
    index_search *running[2] = {NULL, NULL};
    size_t next = index * STEP_QUERIES;
    size_t end = task_is_over(job->task) ? next : min_size(next + STEP_QUERIES, job->count);
    for (size_t turn = 0; next < end || running[0] || running[1]; turn = !turn) {
        if (!running[turn] && next < end) {
            running[turn] = job->searches[next++];
            start(job, &pair[turn], running[turn]);
        }
        if (running[turn]) {
            walk_step(&pair[turn], running[!turn] ? &pair[!turn] : NULL);
            if (walk_is_over(&pair[turn])) {
                finish(job, &pair[turn], running[turn]);
                running[turn] = NULL;
            }
        }
    }
}

static status walk_all(task *t, walking *job) {
    walk_plan largest = {0};
    bool has_trials = false;
    for (size_t i = 0; i < job->count; i++) {
        walk_plan plan = plan_for(job, job->searches[i]);
        largest.breadth = max_size(largest.breadth, plan.breadth);
        largest.most_visits = max_size(largest.most_visits, plan.most_visits);
        has_trials |= job->searches[i]->copies > 0;
    }
    size_t steps = divide_up(job->count, STEP_QUERIES);
    size_t walks = steps > 1 ? 2 * parallel_width(t) : min_size(job->count, 2);
    TRY(walks_create(t, &job->graph->nodes, &largest, walks, &job->walks));
    TRY(has_trials ? TASK_RESERVE(t, job->hidden, walks * job->graph->nodes.node_bytes)
                   : STATUS_OK);
    parallel_for(t, steps, search_step, job);
    t->used_cpu = true;
    return task_check(t);
}

status graph_search(task *t, const index_cover *cover, index_search *searches, size_t count) {
    walking job = {t, cover, .graph = cover->contents};
    task_mark mark = task_take_mark(t);
    TRY((job.searches = task_allocate(t, count, sizeof(index_search *))) ? STATUS_OK
                                                                         : STATUS_NO_MEMORY);
    for (index_search *s = searches; s < searches + count; s++) {
        if (s->effort.breadth > 0 && job.graph->nodes.count > 0) {
            job.searches[job.count++] = s;
        }
    }
    TRY(job.count > 0 ? walk_all(t, &job) : STATUS_OK);
    task_rewind(t, mark);
    return STATUS_OK;
}
