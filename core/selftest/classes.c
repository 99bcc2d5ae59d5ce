/* Class totals against plain sums. Small whole numbers keep every score exact. */
#include "core/query/classes.h"

#include <math.h>

#include "core/base/random.h"
#include "core/selftest/selftest.h"
#include "core/selftest/view.h"

enum { ROWS = 2501, SIZE = 5, QUERIES = 3, CLASSES = 3 };

typedef struct {
    uint32_t leaves[ROWS][SIZE];
    float values[ROWS][SIZE];
    uint32_t starts[ROWS + 1], classes[ROWS];
} sample;

/* The first class needs two runs, the last has one row, and some rows have none. */
static void make_sample(sample *s) {
    random_source source = {3};
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t i = 0; i < SIZE; i++) {
            s->leaves[row][i] = (uint32_t)random_below(&source, 4);
            s->values[row][i] = (float)s->leaves[row][i] - 2;
        }
        s->classes[s->starts[row]] = row == 7 ? 2 : row % 9 == 1;
        s->starts[row + 1] = s->starts[row] + (row % 50 != 0);
    }
}

static double score_of(const sample *s, distance d, size_t query, size_t row) {
    double score = 0;
    for (size_t i = 0; i < SIZE; i++) {
        score += d == DISTANCE_LEAF ? s->leaves[query][i] == s->leaves[row][i]
                                    : s->values[query][i] * s->values[row][i];
    }
    return score;
}

static status check_totals(task *t, const sample *s, distance d, const class_statistics *found) {
    for (size_t cell = 0; cell < (size_t)QUERIES * CLASSES; cell++) {
        class_total total = {.max = -INFINITY};
        for (size_t row = 0; row < ROWS; row++) {
            if (s->starts[row] < s->starts[row + 1] &&
                s->classes[s->starts[row]] == cell % CLASSES) {
                double score = score_of(s, d, cell / CLASSES, row);
                total.sum += score;
                total.sum_squares += score * score;
                total.max = fmax(total.max, score);
            }
        }
        if (found->sum[cell] != total.sum || found->sum_squares[cell] != total.sum_squares ||
            found->max[cell] != total.max) {
            return fail(t, STATUS_INVALID, "%s totals are %g, %g and %g, expected %g, %g and %g",
                        distance_name(d), found->sum[cell], found->sum_squares[cell],
                        found->max[cell], total.sum, total.sum_squares, total.max);
        }
    }
    return STATUS_OK;
}

static status check_distance(task *t, const sample *s, distance d, void *cells) {
    vector_view *view = NULL;
    TRY(selftest_view(t, &(vector_spec){"", d, .size = SIZE}, cells, ROWS, &view));
    class_map map = {.count = CLASSES, .starts = s->starts, .classes = s->classes};
    matrix queries = {view->kind->cells, QUERIES, SIZE, cells};
    class_statistics found;
    TRY(classes_of_all(t, view, &map, &queries, &found));
    return check_totals(t, s, d, &found);
}

status selftest_class_totals(task *t) {
    sample *s = NULL;
    TRY(TASK_NEW(t, s, 1));
    make_sample(s);
    TRY(check_distance(t, s, DISTANCE_LEAF, s->leaves));
    return check_distance(t, s, DISTANCE_DOT, s->values);
}
