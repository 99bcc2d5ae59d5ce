#include "core/query/diversify.h"

#include <math.h>

/* The hits' vectors as a table of their own, so that their kind can score them in one call. */
typedef struct {
    matrix cells;
    vector_view *view;
} candidates;

static void release_view(void *view) {
    ((vector_view *)view)->kind->release(view);
}

static status gather(task *t, const vector_field *field, const hit *hits, size_t count,
                     candidates *out) {
    const vector_kind *kind = field->view->kind;
    out->cells = (matrix){kind->cells, count, field->spec.size,
                          task_allocate(t, count, field->spec.size * number_bytes(kind->cells))};
    if (!out->cells.data) {
        return STATUS_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        kind->read(field->view, hits[i].row, 1, matrix_row(&out->cells, i));
    }
    vector_table *table = NULL;
    TRY(kind->create(t, &field->spec, &table));
    status result = kind->append(t, table, out->cells.data, count);
    if (result == STATUS_OK) {
        result = kind->view(t, table, &out->view);
    }
    kind->destroy(table);
    return result == STATUS_OK ? task_defer(t, release_view, out->view) : result;
}

/* Qdrant weighs Euclidean neighbours by their negated squared distance. */
static double similarity(const vector_field *field, double score) {
    return distance_prefers_low(field->spec.distance) ? -score * score : score;
}

typedef struct {
    hit hit;
    double redundancy; /* similarity to the nearest of those picked */
    bool is_picked;
} standing;

static size_t best_unpicked(const vector_field *field, double diversity, const standing *all,
                            size_t count) {
    size_t best = count;
    double best_merit = 0;
    for (size_t i = 0; i < count; i++) {
        double merit =
            (1 - diversity) * similarity(field, all[i].hit.score) - diversity * all[i].redundancy;
        if (!all[i].is_picked && (best == count || merit > best_merit)) {
            best = i;
            best_merit = merit;
        }
    }
    return best;
}

status diversify(task *t, const vector_field *field, double diversity, hit *hits, size_t count,
                 size_t chosen) {
    if (chosen < 2) {
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(t);
    candidates pool;
    standing *all = NULL;
    score_request against = {.query_count = 1, .row_count = count};
    TRY(gather(t, field, hits, count, &pool));
    TRY(TASK_RESERVE(t, all, count));
    TRY(TASK_RESERVE(t, against.scores, count));
    for (size_t i = 0; i < count; i++) {
        all[i] = (standing){hits[i], -INFINITY, false};
    }
    for (size_t picked = 1, latest = 0; picked < chosen; picked++) {
        TRY(task_check(t));
        all[latest].is_picked = true;
        against.queries = matrix_row(&pool.cells, latest);
        TRY(pool.view->kind->scores(t, pool.view, &against));
        for (size_t i = 0; i < count; i++) {
            all[i].redundancy = fmax(all[i].redundancy, similarity(field, against.scores[i]));
        }
        latest = best_unpicked(field, diversity, all, count);
        hits[picked] = all[latest].hit;
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
