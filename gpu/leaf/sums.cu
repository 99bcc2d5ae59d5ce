/* Adds the weights of shared leaves. A block takes one chunk, or the tail, and one query. A thread
 * takes eight rows through the trees in order, and stores the bits of their sums as planes. */
#include "gpu/leaf/counts.cuh"

constexpr unsigned ROWS = 8;
constexpr unsigned THREADS = LEAF_CHUNK_ROWS / ROWS;

__device__ static inline void add_tree(const leaf_tile &tile, unsigned chunk, size_t tree,
                                       leaf_match match, float weight, float (&sums)[ROWS]) {
    unsigned rows = matching_rows<uint8_t>(tile, chunk, match, threadIdx.x);
    if (rows == 0) {
        return;
    }
    uint64_t draws = 0x0101010101010101;
    if (tile.first_draws) {
        draws =
            __ldg(reinterpret_cast<const uint64_t *>(draws_of(tile, chunk, tree)) + threadIdx.x);
    }
#pragma unroll
    for (unsigned i = 0; i < ROWS; i++) {
        if (rows >> i & 1) {
            sums[i] += weight * (float)(uint8_t)(draws >> 8 * i);
        }
    }
}

__global__ static void __launch_bounds__(THREADS) sum_weights(leaf_tile tile) {
    /* Each thread looks up one of the next trees, for all to use. */
    __shared__ leaf_match matches[THREADS];
    __shared__ float weights[THREADS];
    unsigned chunk = blockIdx.x / tile.queries, query = blockIdx.x % tile.queries;
    if (!__syncthreads_or(passing_rows(tile, query, chunk, threadIdx.x % WARP) != 0)) {
        return;
    }
    float sums[ROWS] = {};
    for (size_t first = 0; first < tile.trees; first += THREADS) {
        if (first + threadIdx.x < tile.trees) {
            matches[threadIdx.x] = match_of(tile, query, chunk, first + threadIdx.x);
            weights[threadIdx.x] = tile.weights[query * tile.trees + first + threadIdx.x];
        }
        __syncthreads();
        for (unsigned i = 0; i < THREADS && first + i < tile.trees; i++) {
            add_tree(tile, chunk, first + i, matches[i], weights[i], sums);
        }
        __syncthreads();
    }
    uint8_t *planes = reinterpret_cast<uint8_t *>(counts_of(tile, query, chunk)) + threadIdx.x;
    for (unsigned bit = 0; bit < LEAF_SUM_BITS; bit++) {
        unsigned sliced = 0;
#pragma unroll
        for (unsigned i = 0; i < ROWS; i++) {
            sliced |= (__float_as_uint(sums[i]) >> bit & 1) << i;
        }
        planes[bit * LEAF_PLANE_BYTES] = (uint8_t)sliced;
    }
}

status queue_leaf_sums(task *t, stream *s, const leaf_tile &tile) {
    return launch(t, s, sum_weights, tile.chunks * tile.queries, THREADS, tile);
}
