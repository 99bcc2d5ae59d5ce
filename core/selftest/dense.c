/* Dense scores against plain double precision, and top-k against a count of better rows. */
#include "core/base/bitmap.h"
#include "core/base/random.h"
#include "core/compute/compute.h"
#include "core/selftest/selftest.h"
#include "core/vectors/dense/rows.h"
#include "core/vectors/dense/table.h"

/* Several chunks, a ragged panel, and rows past a GPU's first round. The batch is a whole group
 * for the tensor cores and a ragged one, and so is the size. */
enum { ROWS = 1323, SIZE = 37, QUERIES = 67, FEW_QUERIES = 3, CHUNK_SHIFT = 8 };

typedef struct {
    vector_view *view;
    float *rows, *queries;
} sample;

static void release_view(void *view) {
    dense_vectors.release(view);
}

/* Off centre, and with every seventh row a repeat, so that there are ties. */
static status make_sample(task *t, distance d, datatype type, sample *out) {
    vector_spec spec = {"", d, .size = SIZE, .datatype = type};
    double range = type == DATATYPE_UINT8 ? 500 : 1;
    random_source random = {d};
    TRY(TASK_RESERVE(t, out->rows, (ROWS + QUERIES) * SIZE));
    out->queries = out->rows + ROWS * SIZE;
    for (size_t i = 0; i < (ROWS + QUERIES) * SIZE; i++) {
        bool repeat = i / SIZE % 7 == 6;
        out->rows[i] =
            repeat ? out->rows[i - 5 * SIZE] : (float)(range * (random_uniform(&random) - 0.4));
    }
    size_t bad_row = 0;
    TRY(dense_vectors.prepare(t, &spec, &(matrix){NUMBERS_FLOAT, ROWS + QUERIES, SIZE, out->rows},
                              &bad_row));
    vector_table *table = NULL;
    TRY(dense_create_chunked(t, &spec, CHUNK_SHIFT, &table));
    status outcome = dense_vectors.append(t, table, out->rows, ROWS);
    if (outcome == STATUS_OK) {
        outcome = dense_vectors.view(t, table, &out->view);
    }
    dense_vectors.destroy(table);
    return outcome == STATUS_OK ? task_defer(t, release_view, out->view) : outcome;
}

/* Right to float32, and the very bits of the portable code. */
static bool is_right_score(const sample *s, size_t query, uint32_t row, float score) {
    dense_formula formula = dense_view_of(s->view)->layout.formula;
    double sum = 0;
    for (size_t i = 0; i < SIZE; i++) {
        double a = s->queries[query * SIZE + i];
        double b = s->rows[(size_t)row * SIZE + i];
        sum += formula == DENSE_PRODUCT ? a * b : pow(fabs(a - b), formula == DENSE_EUCLID ? 2 : 1);
    }
    double expected = formula == DENSE_EUCLID ? sqrt(sum) : sum;
    float canonical = 0;
    dense_score_rows(ISA_PORTABLE, s->view, s->queries + query * SIZE, &row, 1, &canonical);
    return score == canonical && fabs(score - expected) <= 1e-7 * fabs(expected) + 1e-14;
}

static bool are_right_hits(const sample *s, size_t query, const top_query *asked) {
    dense_formula formula = dense_view_of(s->view)->layout.formula;
    uint64_t last = 0;
    for (size_t rank = 0; rank < asked->limit; rank++) {
        hit found = asked->hits[rank];
        uint64_t key = dense_key(formula, found.score, found.row);
        if (found.row >= ROWS || (asked->mask.bits && !bitmap_get(asked->mask.bits, found.row)) ||
            key <= last || !is_right_score(s, query, found.row, found.score)) {
            return false;
        }
        last = key;
    }
    size_t as_good = 0;
    for (uint32_t row = 0; row < ROWS; row++) {
        float score = 0;
        dense_score_rows(ISA_PORTABLE, s->view, asked->cells, &row, 1, &score);
        as_good += (!asked->mask.bits || bitmap_get(asked->mask.bits, row)) &&
                   dense_key(formula, score, row) <= last;
    }
    return as_good == asked->limit;
}

static status make_mask(task *t, size_t every, row_mask *out) {
    uint64_t *bits = NULL;
    TRY(TASK_NEW(t, bits, bitmap_words(ROWS)));
    for (size_t row = 0; row < ROWS; row += every) {
        bitmap_set(bits, row);
    }
    *out = (row_mask){bits, bitmap_count(bits, ROWS), compute_new_id()};
    return STATUS_OK;
}

static status check_top(task *t, distance d, size_t count) {
    sample s;
    TRY(make_sample(t, d, DATATYPE_FLOAT32, &s));
    row_mask masks[3] = {{.count = ROWS}};
    TRY(make_mask(t, 2, &masks[1]));
    TRY(make_mask(t, 90, &masks[2]));
    top_query queries[QUERIES];
    for (size_t i = 0; i < count; i++) {
        row_mask mask = masks[i % 8 < 3 ? i % 8 : 0];
        size_t limit = min_size(i == 1 ? 300 : 1 + (i + 6) % 12, mask.count);
        queries[i] = (top_query){s.queries + i * SIZE, mask, limit, NULL};
        TRY(TASK_NEW(t, queries[i].hits, limit));
    }
    status outcome = dense_vectors.top(t, s.view, queries, count);
    compute_forget_owner(t->runtime->compute, s.view->table_id);
    TRY(outcome);
    for (size_t i = 0; i < count; i++) {
        if (!are_right_hits(&s, i, &queries[i])) {
            return fail(t, STATUS_DAMAGED, "wrong %s hits for query %zu of %zu", distance_name(d),
                        i, count);
        }
    }
    return STATUS_OK;
}

status selftest_dense_top(task *t) {
    /* A GPU has a kernel for each of these counts. */
    TRY(check_top(t, DISTANCE_EUCLID, 1));
    TRY(check_top(t, DISTANCE_DOT, FEW_QUERIES));
    TRY(check_top(t, DISTANCE_EUCLID, 9));
    TRY(check_top(t, DISTANCE_MANHATTAN, FEW_QUERIES));
    return check_top(t, DISTANCE_DOT, QUERIES);
}

static status check_scores(task *t, distance d, datatype type) {
    enum { FIRST = 201, COUNT = 77 };
    sample s;
    TRY(make_sample(t, d, type, &s));
    float scores[FEW_QUERIES * COUNT] = {0};
    TRY(dense_vectors.scores(t, s.view,
                             &(score_request){s.queries, FEW_QUERIES, FIRST, COUNT, scores}));
    for (size_t i = 0; i < COUNT_OF(scores); i++) {
        if (!is_right_score(&s, i / COUNT, FIRST + i % COUNT, scores[i])) {
            return fail(t, STATUS_DAMAGED, "wrong %s score for query %zu and row %zu",
                        distance_name(d), i / COUNT, FIRST + i % COUNT);
        }
    }
    return STATUS_OK;
}

status selftest_dense_scores(task *t) {
    TRY(check_scores(t, DISTANCE_DOT, DATATYPE_FLOAT32));
    TRY(check_scores(t, DISTANCE_MANHATTAN, DATATYPE_FLOAT32));
    TRY(check_scores(t, DISTANCE_EUCLID, DATATYPE_FLOAT16));
    TRY(check_scores(t, DISTANCE_COSINE, DATATYPE_UINT8));
    return check_scores(t, DISTANCE_EUCLID, DATATYPE_FLOAT32);
}
