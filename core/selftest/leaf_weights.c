/* Weighted leaf scores against sums made cell by cell, over two chunks and a tail. */
#include "core/selftest/leaf_weights.h"

#include "core/base/bitmap.h"
#include "core/base/random.h"
#include "core/compute/compute.h"
#include "core/selftest/selftest.h"
#include "core/selftest/view.h"
#include "core/vectors/leaf/weighting.h"

enum { TREES = 11, CHUNKS = 3, ROWS = 2 * LEAF_CHUNK_ROWS + 77, QUERY_ROW = ROWS - 2, LIMIT = 40 };

typedef struct {
    uint32_t rows[ROWS][TREES];
    _Alignas(8) uint8_t draws[CHUNKS][TREES][LEAF_CHUNK_ROWS];
    block draw_blocks[CHUNKS];
    float tree_weights[TREES];
    uint64_t live[(ROWS + 63) / 64];
    compute *compute;
    leaf_weighting weighting;
    const vector_view *view;
    float expected[ROWS];
} forest;

static void make_forest(forest *f) {
    static const size_t leaf_counts[] = {2, 5, 150, 1, 3000};
    random_source source = {11};
    for (size_t tree = 0; tree < TREES; tree++) {
        f->tree_weights[tree] = (float)random_uniform(&source);
        for (size_t row = 0; row < ROWS; row++) {
            f->rows[row][tree] =
                (uint32_t)random_below(&source, leaf_counts[tree % COUNT_OF(leaf_counts)]);
            f->draws[row / LEAF_CHUNK_ROWS][tree][row % LEAF_CHUNK_ROWS] =
                (uint8_t)random_bits(&source);
        }
    }
    for (size_t row = 1; row < ROWS; row += 3) {
        bitmap_set_run(f->live, row - 1, 2);
    }
}

/* Zero unless the row shares the query's leaf. */
static uint32_t draws_at(const forest *f, size_t row, size_t tree) {
    uint32_t draws =
        f->weighting.draws ? f->draws[row / LEAF_CHUNK_ROWS][tree][row % LEAF_CHUNK_ROWS] : 1;
    return f->rows[row][tree] == f->rows[QUERY_ROW][tree] ? draws : 0;
}

static void add_weights(forest *f) {
    for (size_t tree = 0; tree < TREES; tree++) {
        double size = 0;
        for (size_t row = 0; row < ROWS; row++) {
            size += bitmap_get(f->live, row) ? draws_at(f, row, tree) : 0;
        }
        double divisor = f->weighting.is_share ? size * TREES : 1;
        float weight = divisor > 0 ? (float)(f->tree_weights[tree] / divisor) : 0;
        for (size_t row = 0; row < ROWS; row++) {
            f->expected[row] += weight * (float)draws_at(f, row, tree);
        }
    }
}

static void forget_draws(void *context) {
    const forest *f = context;
    compute_forget_owner(f->compute, f->draw_blocks[0].owner);
}

static status load_forest(task *t, bool is_share, bool has_draws, forest **out) {
    vector_view *plain = NULL;
    TRY(TASK_NEW(t, *out, 1));
    forest *f = *out;
    make_forest(f);
    TRY(selftest_view(t, &(vector_spec){.name = "", .distance = DISTANCE_LEAF, .size = TREES},
                      f->rows, ROWS, &plain));
    for (size_t i = 0; i < CHUNKS; i++) {
        f->draw_blocks[i] =
            (block){compute_new_id(), plain->table_id, f->draws[i], sizeof f->draws[i], 0};
    }
    f->compute = t->runtime->compute;
    TRY(task_defer(t, forget_draws, f));
    f->weighting =
        (leaf_weighting){f->tree_weights, has_draws ? f->draw_blocks : NULL, is_share,
                         .live = {f->live, bitmap_count(f->live, ROWS), compute_new_id()}};
    add_weights(f);
    return leaf_weighted_view(t, plain, f->weighting, &f->view);
}

status selftest_weighted_top(task *t) {
    forest *f = NULL;
    hit hits[LIMIT];
    TRY(load_forest(t, false, false, &f));
    TRY(leaf_vectors.top(t, f->view, &(top_query){f->rows[QUERY_ROW], {.count = ROWS}, LIMIT, hits},
                         1));
    for (size_t rank = 0; rank < LIMIT; rank++) {
        size_t best = 0;
        for (size_t row = 0; row < ROWS; row++) {
            best = f->expected[row] > f->expected[best] ? row : best;
        }
        if (hits[rank].row != best || hits[rank].score != f->expected[best]) {
            return fail(t, STATUS_INVALID,
                        "weighted hit %zu is row %u with %g, expected %zu with %g", rank,
                        hits[rank].row, hits[rank].score, best, f->expected[best]);
        }
        f->expected[best] = -1;
    }
    return STATUS_OK;
}

static status check_scores(task *t, bool is_share, bool has_draws) {
    forest *f = NULL;
    float scores[200];
    TRY(load_forest(t, is_share, has_draws, &f));
    score_request request = {f->rows[QUERY_ROW], 1, ROWS - COUNT_OF(scores), COUNT_OF(scores),
                             scores};
    TRY(leaf_vectors.scores(t, f->view, &request));
    for (size_t i = 0; i < COUNT_OF(scores); i++) {
        size_t row = request.first_row + i;
        if (scores[i] != f->expected[row]) {
            return fail(t, STATUS_INVALID, "row %zu weighs %g, expected %g", row, scores[i],
                        f->expected[row]);
        }
    }
    return STATUS_OK;
}

status selftest_weighted_scores(task *t) {
    return check_scores(t, false, true);
}

/* The sizes show in the scores that they divide. */
status selftest_leaf_sizes(task *t) {
    TRY(check_scores(t, true, false));
    return check_scores(t, true, true);
}
