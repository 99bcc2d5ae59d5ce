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

static inline __device__ const void *cells_of(const dense_rows &rows, size_t row) {
    const dense_layout &layout = rows.layout;
    return dense_row_in(rows.chunks[row >> layout.chunk_shift], layout.chunk_shift,
                        dense_row_bytes(layout.datatype, layout.size), row);
}

/* The two halves of the panel that holds a row. */
struct panel_pair {
    const dense_high_panel *high;
    const dense_low_panel *low;
};

static inline __device__ const void *panel_in(const dense_rows &rows, dense_plane p, size_t row) {
    const dense_layout &layout = rows.layout;
    const void *plane = rows.chunks[(1 + p) * layout.chunk_count + (row >> layout.chunk_shift)];
    return static_cast<const char *>(plane) +
           row_in_chunk(layout, row) / PANEL_ROWS * layout.panel_bytes[p];
}

static inline __device__ panel_pair panel_of(const dense_rows &rows, size_t row) {
    return {static_cast<const dense_high_panel *>(panel_in(rows, HIGH_PLANE, row)),
            static_cast<const dense_low_panel *>(panel_in(rows, LOW_PLANE, row))};
}

/* Eight of a row's codes, as signed bytes. */
struct octet {
    uint32_t first, second;
};

/* Flipping the top bit of a byte takes away CODE_OFFSET. */
static inline __device__ octet join_halves(uint32_t high, uint32_t low) {
    high ^= 0x88888888U;
    return {DENSE_FIRST_QUAD(high, low), DENSE_SECOND_QUAD(high, low)};
}

static inline __device__ octet octet_of(panel_pair panel, size_t row, size_t line) {
    size_t word = line * PANEL_ROWS + row % PANEL_ROWS;
    return join_halves(__ldg(reinterpret_cast<const uint32_t *>(panel.high + 1) + word),
                       __ldg(reinterpret_cast<const uint32_t *>(panel.low + 1) + word));
}

/* The whole warp calls this. Each team of DENSE_LANES neighbouring threads scores one pair, or
 * none if its query is null. */
static inline __device__ float team_score(const dense_rows &rows, const float *query, size_t row) {
    const dense_layout &layout = rows.layout;
    double sum = 0;
    if (query && layout.datatype == DATATYPE_FLOAT32) {
        const float *cells = static_cast<const float *>(cells_of(rows, row));
#pragma unroll 8
        for (size_t at = threadIdx.x % DENSE_LANES; at < layout.size; at += DENSE_LANES) {
            sum += dense_term(layout.formula, __ldg(query + at), __ldg(cells + at));
        }
    } else if (query) {
        const void *cells = cells_of(rows, row);
        for (size_t at = threadIdx.x % DENSE_LANES; at < layout.size; at += DENSE_LANES) {
            sum += dense_term(layout.formula, __ldg(query + at),
                              dense_cell(layout.datatype, cells, at));
        }
    }
    for (int apart = DENSE_LANES / 2; apart > 0; apart /= 2) {
        sum += __shfl_xor_sync(WHOLE_WARP, sum, apart);
    }
    return dense_score_of_sum(layout.formula, sum);
}
