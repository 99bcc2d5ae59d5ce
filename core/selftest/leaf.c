/* The leaf operations against a count made cell by cell. */
#include "core/base/bitmap.h"
#include "core/base/random.h"
#include "core/compute/compute.h"
#include "core/selftest/leaf_weights.h"
#include "core/selftest/selftest.h"
#include "core/selftest/view.h"

enum { TREES = 19, ROWS = 2 * LEAF_CHUNK_ROWS + 77, QUERIES = 9 };

typedef struct {
    uint32_t rows[ROWS][TREES];
    uint32_t queries[QUERIES][TREES];
    float expected[QUERIES][ROWS];
    uint64_t mask[(ROWS + 63) / 64];
} forest;

/* Trees of very different sizes, so that patterns of several weights meet in one chunk. */
static void make_forest(forest *f) {
    static const size_t leaf_counts[] = {2, 5, 3, 150, 1, 40, 3000};
    random_source source = {7};
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t tree = 0; tree < TREES; tree++) {
            size_t leaves = leaf_counts[tree % COUNT_OF(leaf_counts)] + row / LEAF_CHUNK_ROWS;
            f->rows[row][tree] = 2 * (uint32_t)random_below(&source, leaves);
        }
        if (row % 3 == 1) {
            bitmap_set(f->mask, row);
        }
    }
    for (size_t query = 0; query < QUERIES; query++) {
        memcpy(f->queries[query], f->rows[query * (ROWS - 1) / (QUERIES - 1)], sizeof f->rows[0]);
        f->queries[query][query] += query % 2; /* a leaf that no row has */
        for (size_t row = 0; row < ROWS; row++) {
            size_t count = 0;
            for (size_t tree = 0; tree < TREES; tree++) {
                count += f->rows[row][tree] == f->queries[query][tree];
            }
            f->expected[query][row] = (float)count;
        }
    }
}

static status load_forest(task *t, forest **f, vector_view **view) {
    TRY(TASK_NEW(t, *f, 1));
    make_forest(*f);
    return selftest_view(t, &(vector_spec){"", DISTANCE_LEAF, .size = TREES}, (*f)->rows, ROWS,
                         view);
}

static status check_hits(task *t, const float *expected, const top_query *query) {
    size_t rank = 0;
    for (size_t count = TREES + 1; count-- > 0;) {
        for (size_t row = 0; row < ROWS && rank < query->limit; row++) {
            if (expected[row] != (float)count ||
                (query->mask.bits && !bitmap_get(query->mask.bits, row))) {
                continue;
            }
            hit found = query->hits[rank++];
            if (found.row != row || found.score != expected[row]) {
                return fail(t, STATUS_INVALID, "hit %zu is row %u with %g, expected %zu with %zu",
                            rank - 1, found.row, found.score, row, count);
            }
        }
    }
    return STATUS_OK;
}

status selftest_leaf_top(task *t) {
    static const size_t limits[QUERIES] = {1, 33, ROWS, ROWS / 3, 10, 1, 2049, 100, 7};
    forest *f = NULL;
    vector_view *view = NULL;
    TRY(load_forest(t, &f, &view));
    row_mask masks[] = {{.count = ROWS}, {f->mask, bitmap_count(f->mask, ROWS), compute_new_id()}};
    top_query queries[QUERIES];
    for (size_t i = 0; i < QUERIES; i++) {
        queries[i] = (top_query){f->queries[i], masks[i % 2], limits[i], NULL};
        TRY(TASK_NEW(t, queries[i].hits, limits[i]));
    }
    /* Few queries and many are counted in different ways. */
    TRY(leaf_vectors.top(t, view, queries, 1));
    TRY(leaf_vectors.top(t, view, queries + 1, QUERIES - 1));
    for (size_t i = 0; i < QUERIES; i++) {
        TRY(check_hits(t, f->expected[i], &queries[i]));
    }
    return selftest_weighted_top(t);
}

/* Two chunks made by hand, since sealing so many trees takes too long. Every tree has the same
 * three planes and one of two dictionaries; the second chunk's dictionaries follow the first's. */
enum { MANY_TREES = 4100, PLANES = 3, CHUNKS = 2, DICTIONARIES = 2 * CHUNKS };

static status check_made_chunks(task *t, size_t trees, size_t queries) {
    static const uint32_t first_dictionaries[CHUNKS] = {0, 2};
    size_t header = divide_up(trees * sizeof(leaf_column), sizeof(leaf_plane));
    leaf_plane *chunk = NULL;
    TRY(TASK_NEW(t, chunk, header + PLANES));
    for (size_t tree = 0; tree < trees; tree++) {
        leaf_column column = {(uint32_t)header, PLANES, tree % 1000 == 7};
        memcpy((char *)chunk + tree * sizeof column, &column, sizeof column);
    }
    /* Row r is in the leaf whose pattern lacks plane r % 3. */
    for (size_t i = 0; i < PLANES * LEAF_CHUNK_ROWS; i++) {
        if (i / PLANES % PLANES != i % PLANES) {
            bitmap_set(chunk[header + i % PLANES].words, i / PLANES);
        }
    }
    uint32_t patterns[QUERIES * DICTIONARIES];
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        patterns[i] = 7 ^ 1U << i % PLANES;
    }
    block planes = {compute_new_id(), compute_new_id(), chunk, (header + PLANES) * sizeof *chunk,
                    0};
    leaf_scores_arguments arguments = {.scan = {.trees = trees,
                                                .chunk_count = CHUNKS,
                                                .count_bits = 64 - __builtin_clzll(trees),
                                                .query_count = queries,
                                                .dictionary_count = DICTIONARIES,
                                                .patterns = patterns,
                                                .first_dictionaries = first_dictionaries},
                                       .first_row = LEAF_CHUNK_ROWS - PLANES,
                                       .row_count = 2 * PLANES};
    TRY(TASK_NEW(t, arguments.scan.leaves, queries * trees));
    float scores[QUERIES][2 * PLANES];
    status outcome = compute_run(t, &(kernel_call){.op = OP_LEAF_SCORES,
                                                   .blocks = (block[]){planes, planes},
                                                   .block_count = CHUNKS,
                                                   .leaf_scores = &arguments,
                                                   .output = scores,
                                                   .output_bytes = queries * sizeof scores[0]});
    compute_forget_owner(t->runtime->compute, planes.owner);
    TRY(outcome);
    for (size_t i = 0; i < queries * arguments.row_count; i++) {
        size_t query = i / arguments.row_count;
        size_t row = arguments.first_row + i % arguments.row_count;
        size_t first = query * DICTIONARIES + first_dictionaries[row / LEAF_CHUNK_ROWS];
        size_t count = 0;
        for (size_t tree = 0; tree < trees; tree++) {
            count += (first + (tree % 1000 == 7)) % PLANES == row % LEAF_CHUNK_ROWS % PLANES;
        }
        float score = scores[query][i % arguments.row_count];
        if (score != (float)count) {
            return fail(t, STATUS_INVALID, "row %zu scores %g of %zu trees, expected %zu", row,
                        score, trees, count);
        }
    }
    return STATUS_OK;
}

status selftest_leaf_scores(task *t) {
    TRY(check_made_chunks(t, MANY_TREES, 1));
    TRY(check_made_chunks(t, TREES, QUERIES));
    TRY(selftest_weighted_scores(t));
    static const size_t runs[][2] = {{0, ROWS}, {LEAF_CHUNK_ROWS + 5, 70}, {ROWS - 9, 8}};
    forest *f = NULL;
    vector_view *view = NULL;
    TRY(load_forest(t, &f, &view));
    for (size_t run = 0; run < COUNT_OF(runs); run++) {
        score_request request = {.queries = f->queries,
                                 .query_count = QUERIES - 3 * run,
                                 .first_row = runs[run][0],
                                 .row_count = runs[run][1]};
        TRY(TASK_NEW(t, request.scores, request.query_count * request.row_count));
        TRY(leaf_vectors.scores(t, view, &request));
        for (size_t i = 0; i < request.query_count * request.row_count; i++) {
            size_t row = request.first_row + i % request.row_count;
            float expected = f->expected[i / request.row_count][row];
            if (request.scores[i] != expected) {
                return fail(t, STATUS_INVALID, "row %zu scores %g, expected %g", row,
                            request.scores[i], expected);
            }
        }
    }
    return STATUS_OK;
}
