/* Totals scores by class without bringing them to the host: a warp to each query and run. */
#include <math.h>

#include "gpu/dense/scores.cuh"
#include "gpu/leaf/counts.cuh"

static_assert(CLASS_LANES == WARP, "a thread holds one of a run's interleaved sums");

constexpr unsigned WARPS = 8;

struct totalling {
    const float *scores;
    const uint32_t *members;
    const class_run *runs;
    size_t row_count, run_count, total_count;
    class_total *totals;
};

__global__ static void total_runs(totalling job) {
    size_t index = (size_t)blockIdx.x * WARPS + threadIdx.x / WARP;
    if (index >= job.total_count) {
        return;
    }
    class_run run = job.runs[index % job.run_count];
    const float *scores = job.scores + index / job.run_count * job.row_count;
    double sum = 0, sum_squares = 0;
    float highest = -INFINITY;
#pragma unroll 4
    for (uint32_t i = threadIdx.x % WARP; i < run.count; i += WARP) {
        float score = __ldg(scores + __ldg(job.members + run.first + i));
        sum += score;
        sum_squares += (double)score * score;
        highest = fmaxf(highest, score);
    }
    for (unsigned half = WARP / 2; half > 0; half /= 2) {
        sum += __shfl_down_sync(WHOLE_WARP, sum, half);
        sum_squares += __shfl_down_sync(WHOLE_WARP, sum_squares, half);
        highest = fmaxf(highest, __shfl_down_sync(WHOLE_WARP, highest, half));
    }
    if (threadIdx.x % WARP == 0) {
        job.totals[index] = {sum, sum_squares, highest};
    }
}

status gpu_class_totals(task *t, const kernel_call *call) {
    const class_totals_arguments *a = call->class_totals;
    stream *s = call->stream;
    size_t total_count = a->query_count * a->run_count;
    float *scores = nullptr;
    class_run *runs = nullptr;
    class_total *totals = nullptr;
    TRY(stream_scratch(t, s, a->query_count * a->row_count, &scores));
    TRY(stream_upload(t, s, a->runs, a->run_count, &runs));
    TRY(stream_scratch(t, s, total_count, &totals));

    kernel_call scoring = *call;
    scoring.block_count--;
    scoring.arguments = a->scores;
    TRY(a->of_leaves ? queue_leaf_scores(t, &scoring, scores)
                     : queue_dense_scores(t, &scoring, scores));

    const uint32_t *members = static_cast<const uint32_t *>(call->blocks[scoring.block_count].data);
    totalling job = {scores, members, runs, a->row_count, a->run_count, total_count, totals};
    TRY(launch(t, s, total_runs, divide_up(total_count, WARPS), WARPS * WARP, job));
    return stream_download(t, s, call->output, totals, call->output_bytes);
}
