/* The top k are totalled here from their hits. All rows are totalled by the back end, a run of one
 * class at a time, and only the runs are added here. */
#include "core/query/classes.h"

#include <math.h>

#include "core/base/clock.h"
#include "core/base/limit.h"
#include "core/compute/compute.h"
#include "core/query/proximity.h"
#include "core/segment/shards.h"

enum {
    ROWS_A_BAND = 1 << 20,
    MEMBERS_A_RUN = 2048,
    QUERIES_A_CALL = 256,
    SCORES_A_CALL = 1 << 24,
    TOTALS_A_CALL = 1 << 20
};

static status start_statistics(task *t, size_t queries, size_t classes, class_statistics *out) {
    size_t cells = multiply_sizes(queries, classes);
    status within = limit_check(t, LIMIT_RESULTS, cells);
    if (within != STATUS_OK) {
        return fail_within(t, within, "%zu queries x %zu classes", queries, classes);
    }
    TRY(TASK_NEW(t, out->count, cells));
    TRY(TASK_NEW(t, out->sum, cells));
    TRY(TASK_NEW(t, out->sum_squares, cells));
    TRY(TASK_RESERVE(t, out->max, cells));
    for (size_t i = 0; i < cells; i++) {
        out->max[i] = -INFINITY;
    }
    return TASK_RESERVE(t, out->vote, queries);
}

static void add_total(class_statistics *s, size_t cell, size_t count, class_total total) {
    s->count[cell] += count;
    s->sum[cell] += total.sum;
    s->sum_squares[cell] += total.sum_squares;
    s->max[cell] = total.max > s->max[cell] ? total.max : s->max[cell];
}

typedef enum { MOST_HITS, HIGHEST_SUM, LOWEST_MEAN } vote_rule;

static vote_rule rule_of_all(distance d) {
    return distance_prefers_low(d) ? LOWEST_MEAN : HIGHEST_SUM;
}

static void cast_votes(class_statistics *s, size_t queries, size_t classes, vote_rule rule) {
    for (size_t query = 0; query < queries; query++) {
        double best = 0;
        s->vote[query] = NO_CLASS;
        for (uint32_t i = 0; i < classes; i++) {
            double count = (double)s->count[query * classes + i];
            double sum = s->sum[query * classes + i];
            if (count == 0) {
                continue;
            }
            double merit = rule == MOST_HITS ? count : rule == HIGHEST_SUM ? sum : -sum / count;
            if (s->vote[query] == NO_CLASS || merit > best) {
                best = merit;
                s->vote[query] = i;
            }
        }
    }
}

typedef struct {
    const snapshot *snapshot;
    const vector_field *field;
    const class_map *map;
    class_statistics *statistics;
} hit_tally;

static status add_hits(task *t, void *context, size_t query, point_list hits) {
    (void)t;
    const hit_tally *tally = context;
    const class_map *map = tally->map;
    for (const scored_point *h = hits.points; h < hits.points + hits.count; h++) {
        uint32_t row = snapshot_row_of_slot(tally->snapshot, tally->field, h->slot);
        class_total total = {h->score, (double)h->score * h->score, h->score};
        for (size_t i = map->starts[row]; i < map->starts[row + 1]; i++) {
            add_total(tally->statistics, query * map->count + map->classes[i], 1, total);
        }
    }
    return STATUS_OK;
}

static status classes_of_top(task *t, const snapshot *s, matrix_query q, const class_map *map,
                             class_statistics *out) {
    q.params = (search_params){.exact = true, .proximity = q.params.proximity};
    hit_tally tally = {s, snapshot_field_at(s, q.field), map, out};
    TRY(start_statistics(t, q.queries.rows, map->count, out));
    TRY(matrix_search_each(t, s, &q, add_hits, &tally));
    cast_votes(out, q.queries.rows, map->count, MOST_HITS);
    return STATUS_OK;
}

/* Some consecutive rows, with their members sorted by class. */
typedef struct {
    size_t first_row, row_count;
    block members;
    class_run *runs;
    uint32_t *run_classes;
    size_t run_count;
    compute *compute;
} band;

static void forget_members(void *context) {
    const band *b = context;
    compute_forget_block(b->compute, b->members.id);
}

static status sort_members(task *t, const vector_view *view, const class_map *map, band *b) {
    const uint32_t *starts = map->starts + b->first_row;
    size_t count = starts[b->row_count] - starts[0];
    uint32_t *members = NULL;
    uint32_t *places = NULL;
    size_t most_runs = count / MEMBERS_A_RUN + map->count;
    TRY(TASK_RESERVE(t, members, count));
    TRY(TASK_NEW(t, places, map->count));
    TRY(TASK_RESERVE(t, b->runs, most_runs));
    TRY(TASK_RESERVE(t, b->run_classes, most_runs));
    for (size_t i = starts[0]; i < starts[b->row_count]; i++) {
        places[map->classes[i]]++;
    }
    for (uint32_t number = 0, next = 0; number < map->count; number++) {
        uint32_t end = next + places[number];
        places[number] = next;
        while (next < end) {
            class_run run = {next, (uint32_t)min_size(MEMBERS_A_RUN, end - next)};
            b->run_classes[b->run_count] = number;
            b->runs[b->run_count++] = run;
            next += run.count;
        }
    }
    for (uint32_t row = 0; row < b->row_count; row++) {
        for (size_t i = starts[row]; i < starts[row + 1]; i++) {
            members[places[map->classes[i]]++] = row;
        }
    }
    b->members =
        (block){compute_new_id(), view->table_id, members, .bytes = count * sizeof *members};
    b->compute = t->runtime->compute;
    return task_defer(t, forget_members, b);
}

/* Wraps the call that would give the request's scores. */
static status total_runs(task *t, const vector_view *view, const band *b,
                         const score_request *request, class_total **totals) {
    bool of_leaves = view->kind == &leaf_vectors;
    kernel_call call;
    TRY(view->kind->scores_call(t, view, request, &call));
    class_totals_arguments arguments = {of_leaves,    call.arguments, request->query_count,
                                        b->row_count, b->runs,        b->run_count};
    block *blocks = NULL;
    TRY(TASK_RESERVE(t, blocks, call.block_count + 1));
    memcpy(blocks, call.blocks, call.block_count * sizeof *blocks);
    blocks[call.block_count++] = b->members;
    TRY(TASK_RESERVE(t, *totals, request->query_count * b->run_count));
    call.op = OP_CLASS_TOTALS;
    call.blocks = blocks;
    call.class_totals = &arguments;
    call.output = *totals;
    call.output_bytes = request->query_count * b->run_count * sizeof **totals;
    return compute_run(t, &call);
}

static status add_band(task *t, const vector_view *view, const class_map *map,
                       const matrix *queries, const band *b, class_statistics *out) {
    size_t step = min_size(divide_up(SCORES_A_CALL, max_size(b->row_count, 8 * view->size)),
                           min_size(divide_up(TOTALS_A_CALL, b->run_count), QUERIES_A_CALL));
    for (size_t first = 0; first < queries->rows; first += step) {
        score_request request = {.queries = matrix_row(queries, first),
                                 .query_count = min_size(step, queries->rows - first),
                                 .first_row = b->first_row,
                                 .row_count = b->row_count};
        TRY(task_check(t));
        task_mark mark = task_take_mark(t);
        class_total *totals = NULL;
        TRY(total_runs(t, view, b, &request, &totals));
        for (size_t query = first; query < first + request.query_count; query++) {
            for (size_t run = 0; run < b->run_count; run++) {
                add_total(out, query * map->count + b->run_classes[run], b->runs[run].count,
                          *totals++);
            }
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status classes_of_all(task *t, const vector_view *view, const class_map *map, const matrix *queries,
                      class_statistics *out) {
    double start = clock_seconds();
    TRY(start_statistics(t, queries->rows, map->count, out));
    const uint32_t *starts = map->starts;
    for (size_t row = 0; starts[row] < starts[view->rows];) {
        task_mark mark = task_take_mark(t);
        band *b = NULL;
        TRY(TASK_NEW(t, b, 1));
        /* A band begins and ends on a row that has a class. */
        while (starts[row] == starts[row + 1]) {
            row++;
        }
        b->first_row = row;
        row = min_size(row + ROWS_A_BAND, view->rows);
        while (starts[row - 1] == starts[row]) {
            row--;
        }
        b->row_count = row - b->first_row;
        TRY(sort_members(t, view, map, b));
        TRY(add_band(t, view, map, queries, b, out));
        task_rewind(t, mark);
    }
    cast_votes(out, queries->rows, map->count, rule_of_all(view->distance));
    t->engine_seconds += clock_seconds() - start;
    return queries->rows > 0 && map->count > 0 ? STATUS_OK : compute_nothing(t);
}

status classes_of_scope(task *t, const class_scope *scope, const matrix *queries,
                        class_statistics *out) {
    const vector_field *field = scope->field;
    const vector_view *view = NULL;
    TRY(proximity_view(t, field, scope->proximity, &view));
    if (!field->shards) {
        return classes_of_all(t, view, &scope->map, queries, out);
    }
    double start = clock_seconds();
    TRY(start_statistics(t, queries->rows, scope->map.count, out));
    TRY(field->shards->total_classes(t, scope, queries, out));
    cast_votes(out, queries->rows, scope->map.count, rule_of_all(field->spec.distance));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

status classes_run(task *t, const snapshot *s, const matrix_query *q, const char *key,
                   class_map *map, class_statistics *out) {
    class_scope scope = {snapshot_field_at(s, q->field), q->params.proximity, .key = key};
    TRY(proximity_check(t, &scope.field->spec, scope.proximity));
    TRY(filter_rows(t, s, scope.field, q->filter, &scope.mask));
    TRY(class_map_read(t, scope.field, scope.mask, key, &scope.map));
    *map = scope.map;
    return q->limit > 0 ? classes_of_top(t, s, *q, map, out)
                        : classes_of_scope(t, &scope, &q->queries, out);
}
