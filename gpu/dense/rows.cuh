/* A dense table as kernels see it, and the canonical score on the device. */
#pragma once

#include "gpu/blocks.cuh"

#define DENSE_SHARED static inline __host__ __device__
#include "core/compute/operations/dense_score.h"

constexpr unsigned DENSE_THREADS = 256;

struct dense_rows {
    dense_layout layout;
    const void *const *chunks; /* the address of each of the call's first blocks */
};

static inline status upload_rows(task *t, const kernel_call *call, const dense_layout &layout,
                                 size_t block_count, dense_rows *out) {
    out->layout = layout;
    return upload_addresses(t, call->stream, call->blocks, block_count, &out->chunks);
}

static inline unsigned blocks_for(size_t threads) {
    return (unsigned)divide_up(threads, DENSE_THREADS);
}

static inline __device__ size_t thread_in_grid() {
    return (size_t)blockIdx.x * DENSE_THREADS + threadIdx.x;
}

static inline __device__ size_t row_in_chunk(const dense_layout &layout, size_t row) {
    return row & (((size_t)1 << layout.chunk_shift) - 1);
}

static inline __device__ const dense_panel *panel_of(const dense_rows &rows, size_t row) {
    const dense_layout &layout = rows.layout;
    const void *panels = rows.chunks[layout.chunk_count + (row >> layout.chunk_shift)];
    return reinterpret_cast<const dense_panel *>(static_cast<const char *>(panels) +
                                                 row_in_chunk(layout, row) / PANEL_ROWS *
                                                     layout.panel_bytes);
}

/* Flipping the top bit of a byte takes away CODE_OFFSET. */
constexpr uint32_t QUAD_OFFSETS = 0x80808080U;

/* Four of a row's codes as signed bytes. */
static inline __device__ int quad_of(const dense_panel *panel, size_t row, size_t quad) {
    const int *quads = reinterpret_cast<const int *>(panel + 1) + row % PANEL_ROWS;
    return __ldg(quads + quad * PANEL_ROWS) ^ (int)QUAD_OFFSETS;
}

/* The whole warp calls this. Each team of DENSE_LANES neighbouring threads scores one pair, or
 * none if its query is null. */
static inline __device__ float team_score(const dense_rows &rows, const float *query, size_t row) {
    const dense_layout &layout = rows.layout;
    double sum = 0;
    if (query) {
        const float *cells = static_cast<const float *>(rows.chunks[row >> layout.chunk_shift]) +
                             row_in_chunk(layout, row) * layout.size;
#pragma unroll 8
        for (size_t at = threadIdx.x % DENSE_LANES; at < layout.size; at += DENSE_LANES) {
            sum += dense_term(layout.formula, __ldg(query + at), __ldg(cells + at));
        }
    }
    for (int apart = DENSE_LANES / 2; apart > 0; apart /= 2) {
        sum += __shfl_xor_sync(WHOLE_WARP, sum, apart);
    }
    return dense_score_of_sum(layout.formula, sum);
}
