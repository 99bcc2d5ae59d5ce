/* The leaf table: what is appended reads back and is found, whatever happens in between. */
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/cpu/cpu.h"
#include "core/selftest/selftest.h"
#include "core/vectors/vectors.h"
#include "tests/unit/unit.h"

enum { CHUNK = LEAF_CHUNK_ROWS };

static vector_table *new_table(size_t trees) {
    vector_table *table = NULL;
    assert_ok(leaf_vectors.create(t, &(vector_spec){"", DISTANCE_LEAF, .size = trees}, &table));
    return table;
}

static vector_view *view_of(vector_table *table) {
    vector_view *view = NULL;
    assert_ok(leaf_vectors.view(t, table, &view));
    return view;
}

static uint32_t *random_cells(size_t count, size_t leaves, uint64_t seed) {
    uint32_t *cells = NULL;
    assert_ok(TASK_RESERVE(t, cells, count));
    random_source source = {seed};
    for (size_t i = 0; i < count; i++) {
        cells[i] = (uint32_t)(leaves - 1 + random_below(&source, leaves));
    }
    return cells;
}

/* Checks every cell, and the scores of the first and last rows; then releases the view. */
static void assert_holds(vector_view *view, const uint32_t *cells, size_t rows) {
    size_t trees = view->size;
    ck_assert_uint_eq(view->rows, rows);
    uint32_t *read = NULL;
    float *scores = NULL;
    assert_ok(TASK_NEW(t, read, rows * trees));
    assert_ok(TASK_NEW(t, scores, rows));
    leaf_vectors.read(view, 0, 3, read);
    leaf_vectors.read(view, 3, rows - 3, read + 3 * trees);
    ck_assert(memcmp(read, cells, rows * trees * sizeof *cells) == 0);
    for (size_t query = 0; query < rows; query += rows - 1) {
        score_request request = {.queries = cells + query * trees,
                                 .query_count = 1,
                                 .row_count = rows,
                                 .scores = scores};
        assert_ok(leaf_vectors.scores(t, view, &request));
        size_t wrong = 0;
        for (size_t row = 0; row < rows; row++) {
            size_t count = 0;
            for (size_t tree = 0; tree < trees; tree++) {
                count += cells[row * trees + tree] == cells[query * trees + tree];
            }
            wrong += scores[row] != (float)count;
        }
        ck_assert_uint_eq(wrong, 0);
    }
    leaf_vectors.release(view);
}

START_TEST(kernels_match_the_reference_on_every_instruction_set) {
    for (instruction_set isa = 0; isa < ISA_COUNT; isa++) {
        if (isa_is_usable(isa)) {
            test_runtime.isa = isa;
            assert_ok(selftest_leaf_top(t));
            assert_ok(selftest_leaf_scores(t));
        }
    }
}

START_TEST(later_rows_bring_ever_more_leaves) {
    enum { TREES = 4, ROWS = 200003 };
    uint32_t *cells = random_cells((size_t)ROWS * TREES, 5, 1);
    for (uint32_t row = 0; row < ROWS; row++) {
        cells[row * TREES] = row;
        cells[row * TREES + 1] = UINT32_MAX - row * 20011;
        cells[row * TREES + 2] = row / 100 % (row / 1000 + 1) * 7;
    }
    vector_table *table = new_table(TREES);
    assert_ok(leaf_vectors.append(t, table, cells, 5000));
    vector_view *early = view_of(table);
    assert_ok(leaf_vectors.append(t, table, cells + (size_t)5000 * TREES, ROWS - 5000));
    vector_view *late = view_of(table);
    leaf_vectors.destroy(table);
    assert_holds(early, cells, 5000);
    assert_holds(late, cells, ROWS);
}

START_TEST(a_truncation_may_end_anywhere) {
    enum { TREES = 3, ROWS = 3 * CHUNK + 10 };
    static const size_t ends[] = {5, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK, 3 * CHUNK + 4};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        size_t kept = ends[i];
        uint32_t *cells = random_cells((size_t)ROWS * TREES, 9, i);
        vector_table *table = new_table(TREES);
        assert_ok(leaf_vectors.append(t, table, cells, kept));
        vector_view *before = view_of(table);
        assert_ok(
            leaf_vectors.append(t, table, random_cells((size_t)ROWS * TREES, 300, 0), ROWS - kept));
        leaf_vectors.truncate(table, kept + 1);
        leaf_vectors.truncate(table, kept);
        if (i % 2) {
            assert_holds(view_of(table), cells, kept);
        }
        assert_ok(leaf_vectors.append(t, table, cells + kept * TREES, ROWS - kept));
        assert_holds(view_of(table), cells, ROWS);
        assert_holds(before, cells, kept);
        leaf_vectors.destroy(table);
    }
}

START_TEST(a_large_table_is_truncated_where_chunks_share_memory) {
    enum { TREES = 300, CHUNKS = 36, KEPT = 31 * CHUNK + 5 };
    uint32_t *cells = random_cells((size_t)2 * CHUNK * TREES, 120, 3);
    vector_table *table = new_table(TREES);
    while (table->rows < (size_t)CHUNKS * CHUNK) {
        assert_ok(leaf_vectors.append(t, table, cells, CHUNK));
    }
    leaf_vectors.truncate(table, KEPT);
    assert_ok(leaf_vectors.append(t, table, cells + (size_t)5 * TREES, 2 * CHUNK - 5));
    vector_view *view = view_of(table);
    uint32_t *read = NULL;
    assert_ok(TASK_NEW(t, read, (size_t)3 * CHUNK * TREES));
    leaf_vectors.read(view, (size_t)30 * CHUNK, (size_t)3 * CHUNK, read);
    size_t chunk_cells = (size_t)CHUNK * TREES;
    ck_assert(memcmp(read, cells, chunk_cells * sizeof *cells) == 0);
    ck_assert(memcmp(read + chunk_cells, cells, 2 * chunk_cells * sizeof *cells) == 0);
    leaf_vectors.release(view);
    leaf_vectors.destroy(table);
}

START_TEST(an_append_without_memory_adds_nothing) {
    enum { TREES = 20, FIRST = 100, ROWS = 3 * CHUNK + 10 };
    uint32_t *cells = random_cells((size_t)ROWS * TREES, 200, 2);
    vector_table *table = new_table(TREES);
    assert_ok(leaf_vectors.append(t, table, cells, FIRST));
    size_t failures = 0;
    for (size_t room = 1; table->rows == FIRST; room += 20000) {
        memory_set_limit(memory_in_use() + room);
        status outcome = leaf_vectors.append(t, table, cells + (size_t)FIRST * TREES, ROWS - FIRST);
        memory_set_limit(0);
        failures += outcome == STATUS_NO_MEMORY;
        assert_holds(view_of(table), cells, outcome == STATUS_OK ? ROWS : FIRST);
    }
    ck_assert_uint_gt(failures, 5);
    leaf_vectors.destroy(table);
}

START_TEST(a_cell_takes_under_two_and_a_half_bytes) {
    enum { TREES = 32, ROWS = 60000 };
    static const size_t leaf_counts[] = {2, 64, 120, 256, 560, 1500, 20000};
    for (size_t i = 0; i < COUNT_OF(leaf_counts); i++) {
        vector_table *table = new_table(TREES);
        uint32_t *cells = random_cells((size_t)ROWS * TREES, leaf_counts[i], i);
        size_t before = memory_in_use();
        assert_ok(leaf_vectors.append(t, table, cells, ROWS));
        ck_assert_uint_lt(memory_in_use() - before, (size_t)ROWS * TREES * 5 / 2);
        leaf_vectors.destroy(table);
    }
}

START_TEST(large_leaf_numbers_do_not_make_large_dictionaries) {
    uint32_t *cells = random_cells(CHUNK, 1000, 4);
    vector_table *table = new_table(1);
    static const uint32_t outliers[] = {90000, 2000000, 4000000000};
    size_t before = memory_in_use();
    for (size_t i = 0; i < COUNT_OF(outliers); i++) {
        cells[0] = outliers[i];
        assert_ok(leaf_vectors.append(t, table, cells, CHUNK));
    }
    ck_assert_uint_lt(memory_in_use() - before, 1 << 20);
    leaf_vectors.destroy(table);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, kernels_match_the_reference_on_every_instruction_set);
    tcase_add_test(tests, later_rows_bring_ever_more_leaves);
    tcase_add_test(tests, a_truncation_may_end_anywhere);
    tcase_add_test(tests, a_large_table_is_truncated_where_chunks_share_memory);
    tcase_add_test(tests, an_append_without_memory_adds_nothing);
    tcase_add_test(tests, large_leaf_numbers_do_not_make_large_dictionaries);
    tcase_add_test(tests, a_cell_takes_under_two_and_a_half_bytes);
}
