/* Every score of some queries on the CPU, in the canonical order. */
#include "core/base/pool.h"
#include "core/cpu/cpu.h"
#include "core/cpu/dense/sums.h"

/* A step's rows stay in cache while its queries pass. */
enum { MOST_STEP_ROWS = 512, STEP_CELLS = 32 << 10, STEP_QUERIES = 32 };

typedef struct {
    const task *t;
    const kernel_call *call;
    size_t step_rows, groups;
} scoring;

static void score_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const scoring *s = context;
    const dense_scores_arguments *request = s->call->dense_scores;
    const dense_layout *layout = &request->layout;
    if (task_is_over(s->t)) {
        return;
    }
    size_t first = index / s->groups * s->step_rows;
    size_t count = min_size(s->step_rows, request->row_count - first);
    size_t row_bytes = dense_row_bytes(layout->datatype, layout->size);
    const void *rows[MOST_STEP_ROWS];
    for (size_t i = 0; i < count; i++) {
        size_t row = request->first_row + first + i;
        const void *chunk = s->call->blocks[row >> layout->chunk_shift].data;
        rows[i] = dense_row_in(chunk, layout->chunk_shift, row_bytes, row);
    }
    size_t first_query = index % s->groups * STEP_QUERIES;
    size_t end_query = min_size(first_query + STEP_QUERIES, request->query_count);
    for (size_t query = first_query; query < end_query; query++) {
        double sums[MOST_STEP_ROWS];
        const float *cells = request->cells + query * layout->size;
        dense_sums(
            s->t->runtime->isa,
            &(dense_pairs){layout->formula, layout->size, cells, rows, count, layout->datatype},
            sums);
        float *scores = request->scores + query * request->row_count + first;
        for (size_t i = 0; i < count; i++) {
            scores[i] = dense_score_of_sum(layout->formula, sums[i]);
        }
    }
}

status cpu_dense_scores(task *t, const kernel_call *call) {
    const dense_scores_arguments *request = call->dense_scores;
    size_t step_rows =
        min_size(round_up(STEP_CELLS / request->layout.size + 1, 16), MOST_STEP_ROWS);
    scoring s = {t, call, step_rows, divide_up(request->query_count, STEP_QUERIES)};
    parallel_for(t, s.groups * divide_up(request->row_count, step_rows), score_step, &s);
    return task_check(t);
}
