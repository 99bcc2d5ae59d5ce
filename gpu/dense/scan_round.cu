/* The screen for a few queries: a thread a row, bound by the speed of memory. */
#include "gpu/dense/round.cuh"

/* Bit i says that the row passes query first_query + i's mask and survives its floor. A row that
 * passes no mask is not read. */
template <unsigned QUERIES>
static __device__ unsigned screen_row(const dense_round &round, unsigned first_query, size_t row) {
    unsigned passing = 0;
    const int *query_quads[QUERIES];
#pragma unroll
    for (unsigned i = 0; i < QUERIES; i++) {
        bool present = first_query + i < round.query_count;
        unsigned query = present ? first_query + i : first_query;
        passing |= (unsigned)(present && passes(round.queries[query], row)) << i;
        query_quads[i] = reinterpret_cast<const int *>(round.codes + query * round.code_stride);
    }
    if (passing == 0 || row >= round.rows.layout.coded_rows) {
        return passing;
    }
    panel_pair panel = panel_of(round.rows, row);
    row_terms terms = terms_of(round.rows, row);
    int products[QUERIES] = {};
#pragma unroll 4
    for (unsigned line = 0; line < (unsigned)round.rows.layout.lines; line++) {
        octet codes = octet_of(panel, row, line);
#pragma unroll
        for (unsigned i = 0; i < QUERIES; i++) {
            const int *quads = query_quads[i] + 2 * line;
            products[i] = __dp4a((int)codes.first, __ldg(quads), products[i]);
            products[i] = __dp4a((int)codes.second, __ldg(quads + 1), products[i]);
        }
    }
    unsigned survived = 0;
#pragma unroll
    for (unsigned i = 0; i < QUERIES; i++) {
        if ((passing >> i & 1) && survives(round.queries[first_query + i], terms, products[i])) {
            survived |= 1U << i;
        }
    }
    return survived;
}

/* The whole warp calls this, with rows in lane order. Bit i of `survived` says that the thread's
 * row survived for query first_query + i. The teams share out the pairs. */
static __device__ void offer_survivors(const dense_round &round, unsigned first_query,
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

template <unsigned QUERIES> static __global__ void scan_rows(dense_round round) {
    size_t row = tile_start(round, blockIdx.x) + threadIdx.x;
    unsigned first_query = blockIdx.y * QUERIES;
    unsigned survived =
        row < round.rows.layout.rows ? screen_row<QUERIES>(round, first_query, row) : 0;
    offer_survivors(round, first_query, survived, row);
}

template <unsigned QUERIES> static status scan_by(task *t, stream *s, const dense_round &round) {
    dim3 grid(round.tiles, (unsigned)divide_up(round.query_count, QUERIES));
    return launch(t, s, scan_rows<QUERIES>, grid, DENSE_THREADS, round);
}

status scan_round(task *t, stream *s, const dense_round &round) {
    if (round.query_count == 1) {
        return scan_by<1>(t, s, round);
    }
    return round.query_count <= 4 ? scan_by<4>(t, s, round) : scan_by<8>(t, s, round);
}
