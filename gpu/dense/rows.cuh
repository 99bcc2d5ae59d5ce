/* A dense table as kernels see it, and the canonical score on the device. */
#pragma once

#include "gpu/stream.cuh"

#define DENSE_SHARED static inline __host__ __device__
#include "core/compute/operations/dense_score.h"

constexpr unsigned DENSE_THREADS = 256;

struct dense_rows {
    dense_layout layout;
    const void *const *chunks; /* the address of each of the call's first blocks */
};

static inline status upload_rows(task *t, const kernel_call *call, const dense_layout &layout,
                                 size_t block_count, dense_rows *out) {
    auto **addresses = static_cast<const void **>(task_allocate(t, block_count, sizeof(void *)));
    if (!addresses) {
        return STATUS_NO_MEMORY;
    }
    for (size_t i = 0; i < block_count; i++) {
        addresses[i] = call->blocks[i].data;
    }
    const void **chunks = nullptr;
    TRY(stream_upload<const void *>(t, call->stream, addresses, block_count, &chunks));
    *out = {layout, chunks};
    return STATUS_OK;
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

/* Four of a row's codes as signed bytes: flipping the top bit takes away CODE_OFFSET. */
static inline __device__ int quad_of(const dense_panel *panel, size_t row, size_t quad) {
    const int *quads = reinterpret_cast<const int *>(panel + 1) + row % PANEL_ROWS;
    return __ldg(quads + quad * PANEL_ROWS) ^ (int)0x80808080U;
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
