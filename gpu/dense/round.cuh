/* Top-k on the GPU goes through the rows in rounds. A round adds every key that beats a query's
 * worst to that query's candidates, which have room for all the round's rows and so cannot
 * overflow. Selection then cuts them back to the limit and raises the floor. */
#pragma once

#include "gpu/dense/rows.cuh"

struct query_state {
    dense_terms terms;
    float floor;
    unsigned count, limit; /* of candidates */
    uint64_t worst;
    const uint64_t *mask; /* null lets every row pass */
    uint64_t *candidates;
    uint64_t *answer; /* filled by the last round */
};

struct dense_round {
    dense_rows rows;
    size_t first_row, end_row;
    query_state *queries;
    unsigned query_count;
    const float *cells;
    const int8_t *codes;
    size_t code_stride;
    /* For the matrix product only: the round's codes row after row, and queries x rows products. */
    int8_t *unpacked;
    int *products;
};

/* Three ways to find a round's candidates. The last two need whole panels. */
status score_round(task *t, stream *s, const dense_round &round);
status scan_round(task *t, stream *s, const dense_round &round);
status multiply_round(task *t, stream *s, const dense_round &round);

status select_round(task *t, stream *s, const dense_round &round);

static inline __device__ bool passes(const query_state &query, size_t row) {
    return !query.mask || (query.mask[row / 64] >> (row % 64) & 1);
}

/* A row's side of the bound. */
struct row_terms {
    float scale, residual, length, bias;
};

static inline __device__ row_terms terms_of(const dense_panel *panel, size_t row) {
    size_t at = row % PANEL_ROWS;
    return {panel->scale[at], panel->residual[at], panel->length[at], panel->bias[at]};
}

static inline __device__ bool survives(const query_state &query, const row_terms &row,
                                       int product) {
    return DENSE_CEILING(query.terms, (float)product, row.scale, row.residual, row.length,
                         row.bias) >= query.floor;
}

/* The whole warp calls this. Each team scores one pair, if it has one. */
static inline __device__ void offer_pair(const dense_round &round, bool present, unsigned query,
                                         size_t row) {
    const dense_layout &layout = round.rows.layout;
    float score =
        team_score(round.rows, present ? round.cells + query * layout.size : nullptr, row);
    if (present && threadIdx.x % DENSE_LANES == 0) {
        query_state &state = round.queries[query];
        uint64_t key = dense_key(layout.formula, score, row);
        if (key < state.worst) {
            state.candidates[atomicAdd(&state.count, 1U)] = key;
        }
    }
}

/* The whole warp calls this, with rows in lane order. Bit i of `survived` says that the thread's
 * row survived for query first_query + i. The teams share out the pairs. */
static inline __device__ void offer_survivors(const dense_round &round, unsigned first_query,
                                              unsigned survived, size_t row) {
    unsigned self = threadIdx.x % WARP;
    for (unsigned owners; (owners = __ballot_sync(WHOLE_WARP, survived != 0)) != 0;) {
        unsigned left = owners;
        for (unsigned team = 0; team < self / DENSE_LANES; team++) {
            left &= left - 1;
        }
        int owner = left ? __ffs((int)left) - 1 : 0;
        unsigned query = first_query + __shfl_sync(WHOLE_WARP, __ffs((int)survived) - 1, owner);
        offer_pair(round, left != 0, query, row - self + owner);
        if (__popc(owners & ((1U << self) - 1)) < (int)(WARP / DENSE_LANES)) {
            survived &= survived - 1;
        }
    }
}
