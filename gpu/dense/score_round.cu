/* A round without a screen: for the first rows, and those that have no codes. */
#include "gpu/dense/round.cuh"

static __global__ void score_rows(dense_round round) {
    size_t row = round.first_row + thread_in_grid() / DENSE_LANES;
    bool present = row < round.end_row && passes(round.queries[blockIdx.y], row);
    offer_pair(round, present, blockIdx.y, row);
}

status score_round(task *t, stream *s, const dense_round &round) {
    dim3 grid(blocks_for((round.end_row - round.first_row) * DENSE_LANES), round.query_count);
    return launch(t, s, score_rows, grid, DENSE_THREADS, round);
}
