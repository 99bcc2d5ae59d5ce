/* The dense table's life cycle, and the screen's bound on data chosen to break it. */
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/cpu/cpu.h"
#include "core/selftest/selftest.h"
#include "core/vectors/dense/codes.h"
#include "core/vectors/dense/table.h"
#include "tests/unit/unit.h"

static float *random_rows(size_t rows, size_t size, uint64_t seed) {
    random_source random = {seed};
    float *cells = NULL;
    assert_ok(TASK_RESERVE(t, cells, rows * size));
    for (size_t i = 0; i < rows * size; i++) {
        cells[i] = (float)(2 * random_uniform(&random) - 1);
    }
    return cells;
}

static void release_view(void *view) {
    dense_vectors.release(view);
}

static vector_view *view_of(vector_table *table) {
    vector_view *view = NULL;
    assert_ok(dense_vectors.view(t, table, &view));
    assert_ok(task_defer(t, release_view, view));
    return view;
}

static vector_table *small_chunks(distance d, size_t size) {
    vector_table *table = NULL;
    assert_ok(dense_create_chunked(t, &(vector_spec){"", d, .size = size}, 9, &table));
    return table;
}

/* For a Euclid view whose rows are distinct. */
static void assert_holds(const vector_view *view, const float *cells) {
    float *read = NULL;
    assert_ok(TASK_RESERVE(t, read, view->rows * view->size));
    dense_vectors.read(view, 0, view->rows, read);
    ck_assert_mem_eq(read, cells, view->rows * view->size * sizeof *read);
    for (size_t row = 0; row < view->rows; row += 5) {
        hit nearest = {0};
        top_query query = {cells + row * view->size, {.count = view->rows}, 1, &nearest};
        assert_ok(dense_vectors.top(t, view, &query, 1));
        ck_assert_uint_eq(nearest.row, row);
    }
}

START_TEST(every_instruction_set_passes_the_selftests) {
    for (instruction_set isa = 0; isa < ISA_COUNT; isa++) {
        if (isa_is_usable(isa)) {
            test_runtime.isa = isa;
            assert_ok(selftest_dense_top(t));
            assert_ok(selftest_dense_scores(t));
        }
    }
}

START_TEST(views_outlive_growth_truncation_and_the_table) {
    enum { ROWS = 1300, SIZE = 9 };
    const float *cells = random_rows(ROWS, SIZE, 1);
    const float *undone = random_rows(600, SIZE, 2);
    vector_table *table = small_chunks(DISTANCE_EUCLID, SIZE);
    vector_view *views[ROWS / 100];
    for (size_t row = 0; row < ROWS; row++) {
        if (row % 370 == 3) {
            assert_ok(dense_vectors.append(t, table, undone, row < 100 ? 290 : 600));
            dense_vectors.truncate(table, row);
        }
        assert_ok(dense_vectors.append(t, table, cells + row * SIZE, 1));
        if (row % 100 == 1) {
            views[row / 100] = view_of(table);
        }
    }
    dense_vectors.destroy(table);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        ck_assert_uint_eq(views[i]->rows, i * 100 + 2);
        assert_holds(views[i], cells);
    }
}

START_TEST(an_append_without_memory_changes_nothing) {
    enum { ROWS = 2000, SIZE = 9 };
    const float *cells = random_rows(ROWS, SIZE, 3);
    vector_table *table = small_chunks(DISTANCE_EUCLID, SIZE);
    for (size_t first = 0; first < ROWS; first += 400) {
        status outcome = STATUS_NO_MEMORY;
        for (size_t room = 1; outcome == STATUS_NO_MEMORY; room += 64) {
            ck_assert_uint_eq(table->rows, first);
            memory_set_limit(memory_in_use() + room);
            outcome = dense_vectors.append(t, table, cells + first * SIZE, 400);
            memory_set_limit(0);
        }
    }
    assert_holds(view_of(table), cells);
    dense_vectors.destroy(table);
}

START_TEST(memory_stays_within_half_again_the_raw_rows) {
    enum { SIZE = 384 };
    const float *row = random_rows(1, SIZE, 4);
    vector_table *table = small_chunks(DISTANCE_DOT, SIZE);
    for (size_t rows = 1; rows <= 2000; rows++) {
        assert_ok(dense_vectors.append(t, table, row, 1));
        ck_assert_uint_le(dense_vectors.host_bytes(view_of(table)), rows * SIZE * 6);
    }
    dense_vectors.destroy(table);
}

START_TEST(rows_too_wide_for_codes_are_searched_in_full) {
    enum { ROWS = 258, SIZE = DENSE_MOST_CODED_SIZE + 1 };
    const float *shifting = random_rows(1, SIZE + 1, 5);
    vector_table *table = NULL;
    assert_ok(dense_vectors.create(t, &(vector_spec){"", DISTANCE_EUCLID, .size = SIZE}, &table));
    float *zeros = NULL;
    assert_ok(TASK_NEW(t, zeros, (size_t)(ROWS - 2) * SIZE));
    assert_ok(dense_vectors.append(t, table, zeros, ROWS - 2));
    assert_ok(dense_vectors.append(t, table, shifting, 1));
    assert_ok(dense_vectors.append(t, table, shifting + 1, 1));
    hit nearest = {0};
    top_query query = {shifting, {.count = ROWS}, 1, &nearest};
    assert_ok(dense_vectors.top(t, view_of(table), &query, 1));
    ck_assert_uint_eq(nearest.row, ROWS - 2);
    dense_vectors.destroy(table);
}

/* From the high plane alone, or from both. */
static float ceiling_of(const dense_view *view, size_t row, bool is_coarse, const int8_t *codes,
                        const dense_terms *terms) {
    char *const *planes = view->chunks[0]->planes;
    const size_t *bytes = view->layout.panel_bytes;
    const dense_high_panel *high =
        (void *)(planes[HIGH_PLANE] + row / PANEL_ROWS * bytes[HIGH_PLANE]);
    const dense_low_panel *low = (void *)(planes[LOW_PLANE] + row / PANEL_ROWS * bytes[LOW_PLANE]);
    size_t lane = row % PANEL_ROWS;
    int32_t product = 0;
    for (size_t i = 0; i < view->layout.size; i++) {
        size_t at = i / OCTET * PANEL_LINE_BYTES + lane * QUAD + i % QUAD;
        int shift = i % OCTET < QUAD ? 0 : 4;
        int upper = ((const uint8_t *)(high + 1))[at] >> shift & 15;
        int lower = is_coarse ? COARSE_MIDDLE : ((const uint8_t *)(low + 1))[at] >> shift & 15;
        product += codes[i] * (16 * upper + lower - CODE_OFFSET);
    }
    return DENSE_CEILING(*terms, (float)product, high->scale[lane],
                         is_coarse ? high->residual[lane] : low->residual[lane], high->length[lane],
                         high->bias[lane]);
}

/* No row may fall below the floor of the key just above its own, by row or by score. */
static size_t rows_wrongly_screened(const vector_view *view, const float *query) {
    const dense_view *dense = dense_view_of(view);
    dense_formula formula = dense->layout.formula;
    float centred[64];
    int8_t codes[64];
    dense_terms terms = dense_code_query(ISA_PORTABLE, dense, query, centred, codes);
    size_t wrong = 0;
    for (uint32_t row = 1; row < view->rows; row++) {
        float score = 0;
        dense_score_rows(ISA_PORTABLE, view, query, &row, 1, &score);
        uint64_t tied = dense_key(formula, score, row + 1);
        uint64_t worse = dense_key(
            formula, nextafterf(score, formula == DENSE_EUCLID ? INFINITY : -INFINITY), 0);
        for (int is_coarse = 0; is_coarse < 2; is_coarse++) {
            float ceiling = ceiling_of(dense, row, is_coarse, codes, &terms);
            wrong += !(ceiling >= dense_floor(formula, terms.offset, tied, row));
            wrong += !(ceiling >= dense_floor(formula, terms.offset, worse, row));
        }
    }
    return wrong;
}

/* In one dimension the codes are exact and Cauchy-Schwarz is tight, which leaves only the margins
 * for rounding. */
START_TEST(the_bound_holds_at_every_magnitude) {
    static const float magnitudes[] = {1e-44F, 1e-38F, 1e-30F, 1e-22F, 1e-14F, 1, 3e8F, 5e16F};
    static const float spreads[] = {1, 1e-3F, 1e-6F};
    static const size_t sizes[] = {1, 2, 7, 50};
    enum { ROWS = 256 };
    size_t size = sizes[_i / 2];
    for (size_t trial = 0; trial < COUNT_OF(magnitudes) * COUNT_OF(spreads); trial++) {
        float magnitude = magnitudes[trial / COUNT_OF(spreads)];
        float spread = spreads[trial % COUNT_OF(spreads)];
        float *cells = random_rows(ROWS, size, trial);
        for (size_t i = 0; i < ROWS * size; i++) {
            cells[i] = (cells[i] * spread + (1 - spread)) * magnitude;
        }
        vector_table *table = small_chunks(_i % 2 ? DISTANCE_EUCLID : DISTANCE_DOT, size);
        assert_ok(dense_vectors.append(t, table, cells, ROWS));
        const vector_view *view = view_of(table);
        dense_vectors.destroy(table);
        for (size_t i = 0; i < COUNT_OF(magnitudes); i++) {
            float *stranger = random_rows(1, size, 100 + i);
            for (size_t j = 0; j < size; j++) {
                stranger[j] *= magnitudes[i];
            }
            ck_assert_uint_eq(rows_wrongly_screened(view, stranger), 0);
            ck_assert_uint_eq(rows_wrongly_screened(view, cells + i * size), 0);
        }
    }
}

/* Equal magnitudes and runs of one sign bring the sums of a strip closest to their limit. */
START_TEST(query_codes_cannot_overflow_sixteen_bits) {
    enum { SIZE = 48, ROWS = 256 };
    float *zeros = NULL;
    assert_ok(TASK_NEW(t, zeros, ROWS * SIZE));
    vector_table *table = small_chunks(DISTANCE_DOT, SIZE);
    assert_ok(dense_vectors.append(t, table, zeros, ROWS));
    const dense_view *view = dense_view_of(view_of(table));
    dense_vectors.destroy(table);
    int largest = 0;
    for (size_t trial = 0; trial < 3000; trial++) {
        float *query = random_rows(1, SIZE, trial);
        for (size_t i = 0; i < SIZE; i++) {
            query[i] = query[i] / 8 + (float)(trial % 3) - 1;
        }
        float centred[SIZE];
        int8_t codes[SIZE];
        dense_code_query(ISA_PORTABLE, view, query, centred, codes);
        int sums[SIZE / STRIP][2][2] = {0};
        for (size_t i = 0; i < SIZE; i++) {
            int *sum = &sums[i / STRIP][i % QUAD / 2][codes[i] < 0];
            *sum += abs(codes[i]);
            largest = *sum > largest ? *sum : largest;
        }
    }
    ck_assert_int_le(largest * UINT8_MAX, INT16_MAX);
    ck_assert_int_ge(largest, 120);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_instruction_set_passes_the_selftests);
    tcase_add_test(tests, views_outlive_growth_truncation_and_the_table);
    tcase_add_test(tests, an_append_without_memory_changes_nothing);
    tcase_add_test(tests, memory_stays_within_half_again_the_raw_rows);
    tcase_add_test(tests, rows_too_wide_for_codes_are_searched_in_full);
    tcase_add_test(tests, query_codes_cannot_overflow_sixteen_bits);
    tcase_add_loop_test(tests, the_bound_holds_at_every_magnitude, 0, 8);
}
