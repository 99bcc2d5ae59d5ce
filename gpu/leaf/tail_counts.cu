/* Counts matches in the plain tail. A block takes one query and 32 rows, a warp four of the rows,
 * and its threads stride over the trees. */
#include "gpu/leaf/counts.cuh"

constexpr unsigned ROWS_A_WARP = 4;
constexpr unsigned WARPS = WARP / ROWS_A_WARP;

__global__ static void count_tail(leaf_tile tile) {
    __shared__ uint32_t totals[WARP];
    unsigned query = blockIdx.x;
    unsigned thread = threadIdx.x % WARP;
    unsigned first = threadIdx.x / WARP * ROWS_A_WARP;
    unsigned last_row = (tile.rows - 1) % LEAF_CHUNK_ROWS;
    const uint32_t *tail = static_cast<const uint32_t *>(tile.blocks[tile.sealed_chunks]);
    const uint32_t *leaves = tile.leaves + query * tile.trees;

    uint32_t counts[ROWS_A_WARP] = {};
#pragma unroll 4
    for (size_t tree = thread; tree < tile.trees; tree += WARP) {
        uint32_t leaf = __ldg(leaves + tree);
#pragma unroll
        for (unsigned i = 0; i < ROWS_A_WARP; i++) {
            unsigned row = blockIdx.y * WARP + first + i;
            counts[i] += row <= last_row && __ldg(tail + row * tile.trees + tree) == leaf;
        }
    }
    /* Two counts travel in each word. */
#pragma unroll
    for (unsigned i = 0; i < ROWS_A_WARP; i += 2) {
        unsigned long long pair = (unsigned long long)counts[i + 1] << 32 | counts[i];
        for (unsigned apart = WARP / 2; apart > 0; apart /= 2) {
            pair += __shfl_down_sync(WHOLE_WARP, pair, apart);
        }
        if (thread == 0) {
            totals[first + i] = (uint32_t)pair;
            totals[first + i + 1] = (uint32_t)(pair >> 32);
        }
    }
    __syncthreads();
    if (threadIdx.x < tile.bits) {
        uint32_t sliced = 0;
        for (unsigned row = 0; row < WARP; row++) {
            sliced |= ((totals[row] >> threadIdx.x) & 1) << row;
        }
        leaf_plane *plane = counts_of(tile, query, tile.sealed_chunks) + threadIdx.x;
        reinterpret_cast<uint32_t *>(plane)[blockIdx.y] = sliced;
    }
}

status queue_leaf_tail_counts(task *t, stream *s, const leaf_tile &tile) {
    dim3 grid(tile.queries, divide_up(tile.rows % LEAF_CHUNK_ROWS, WARP));
    return launch(t, s, count_tail, grid, WARPS * WARP, tile);
}
