/* Scores a tile of queries, and totals each run of members. */
#include <math.h>

#include "core/base/pool.h"
#include "core/cpu/cpu.h"

enum { RUNS_A_STEP = 64 };

typedef struct {
    const class_totals_arguments *arguments;
    const uint32_t *members;
    const float *scores;
    class_total *totals;
} totalling;

static class_total total_of(const float *scores, const uint32_t *members, size_t count) {
    double sums[CLASS_LANES] = {0};
    double squares[CLASS_LANES] = {0};
    float highest[CLASS_LANES];
    for (size_t lane = 0; lane < CLASS_LANES; lane++) {
        highest[lane] = -INFINITY;
    }
    for (size_t i = 0; i < count; i++) {
        size_t lane = i % CLASS_LANES;
        float score = scores[members[i]];
        sums[lane] += score;
        squares[lane] += (double)score * score;
        highest[lane] = score > highest[lane] ? score : highest[lane];
    }
    for (size_t half = CLASS_LANES / 2; half > 0; half /= 2) {
        for (size_t lane = 0; lane < half; lane++) {
            sums[lane] += sums[lane + half];
            squares[lane] += squares[lane + half];
            highest[lane] =
                highest[lane + half] > highest[lane] ? highest[lane + half] : highest[lane];
        }
    }
    return (class_total){sums[0], squares[0], highest[0]};
}

static void total_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const totalling *w = context;
    const class_totals_arguments *a = w->arguments;
    size_t end = min_size((index + 1) * RUNS_A_STEP, a->query_count * a->run_count);
    for (size_t i = index * RUNS_A_STEP; i < end; i++) {
        class_run run = a->runs[i % a->run_count];
        w->totals[i] = total_of(w->scores + i / a->run_count * a->row_count, w->members + run.first,
                                run.count);
    }
}

status cpu_class_totals(task *t, const kernel_call *call) {
    const class_totals_arguments *a = call->class_totals;
    float *scores = NULL;
    TRY(TASK_RESERVE(t, scores, a->query_count * a->row_count));
    kernel_call scoring = {.op = a->of_leaves ? OP_LEAF_SCORES : OP_DENSE_SCORES,
                           .blocks = call->blocks,
                           .block_count = call->block_count - 1,
                           .arguments = a->scores,
                           .output = scores,
                           .output_bytes = a->query_count * a->row_count * sizeof *scores};
    dense_scores_arguments dense;
    if (!a->of_leaves) {
        dense = *scoring.dense_scores;
        dense.scores = scores;
        scoring.dense_scores = &dense;
    }
    TRY(cpu_run(t, &scoring));
    totalling w = {a, call->blocks[scoring.block_count].data, scores, call->output};
    parallel_for(t, divide_up(a->query_count * a->run_count, RUNS_A_STEP), total_step, &w);
    return STATUS_OK;
}
