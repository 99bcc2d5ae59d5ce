/* Products on the tensor cores. A warp multiplies 32 rows by 64 columns, a step of 8 words at a
 * time; a word is four int8 or two FP16 values. Thread 4g + t holds words t and t + 4 of rows and
 * columns g, g + 8, ..., and their products with columns 2t and 2t + 1 of each eight. This is the
 * layout of "Matrix Fragments for mma" in the PTX manual, and is the same for both types. */
#pragma once

#include "gpu/stream.cuh"

#ifdef __CUDACC__
#include "gpu/mma_ptx.cuh"
#else
#include <mma_emulated.h>
#endif

constexpr unsigned MMA_ROWS = 32, MMA_COLUMNS = 64, STEP_WORDS = 8;
/* A thread's share of the product. */
constexpr unsigned THREAD_ROWS = 4, THREAD_COLUMNS = 16;

/* Words t and t + 4 of each of a thread's rows. */
struct row_fragment {
    uint32_t low[THREAD_ROWS], high[THREAD_ROWS];
};

static inline __device__ void mma(int (&sums)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    if (has_ampere_mma()) {
        mma_m16n8k32_s8(sums, a, b);
    } else {
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            mma_m8n8k16_s8(sums[i % 2 * 2], sums[i % 2 * 2 + 1], a[i], b[i / 2]);
        }
    }
}

static inline __device__ void mma(float (&sums)[4], const uint32_t (&a)[4],
                                  const uint32_t (&b)[2]) {
    if (has_ampere_mma()) {
        mma_m16n8k16_f16(sums, a, b);
    } else {
        mma_m16n8k8_f16(sums, a[0], a[1], b[0]);
        mma_m16n8k8_f16(sums, a[2], a[3], b[1]);
    }
}

/* A packed matrix holds its vectors in the order that a warp reads them: by group of 64, step,
 * sixteen vectors and thread. One load then fetches a thread's words of two vectors. */
constexpr unsigned PACKED_STEP = MMA_COLUMNS * STEP_WORDS / 4;

static inline size_t packed_words(size_t vectors, size_t steps) {
    return round_up(vectors, MMA_COLUMNS) * steps * STEP_WORDS;
}

static inline __device__ size_t packed_place(size_t vector, unsigned word, unsigned steps) {
    size_t step = vector / MMA_COLUMNS * steps + word / STEP_WORDS;
    unsigned load = vector % MMA_COLUMNS / 16 * WARP + vector % 8 * 4 + word % 4;
    return (step * PACKED_STEP + load) * 4 + vector % 16 / 8 * 2 + word % STEP_WORDS / 4;
}

/* This thread's first load of the vectors from `first`, a multiple of 16. */
static inline __device__ const uint4 *packed_start(const uint32_t *packed, size_t first,
                                                   unsigned steps) {
    return reinterpret_cast<const uint4 *>(packed + packed_place(first, 0, steps)) +
           threadIdx.x % WARP;
}

/* Sum is int for int8 words, and float for FP16. The whole warp uses it together. */
template <typename Sum> struct warp_product {
    Sum sums[THREAD_ROWS / 2][THREAD_COLUMNS / 2][4] = {};

    __device__ void add_step(const row_fragment &rows, const uint4 *columns) {
#pragma unroll
        for (unsigned j = 0; j < THREAD_COLUMNS / 2; j += 2) {
            uint4 words = __ldg(columns + j / 2 * WARP);
#pragma unroll
            for (unsigned i = 0; i < THREAD_ROWS; i += 2) {
                const uint32_t a[4] = {rows.low[i], rows.low[i + 1], rows.high[i],
                                       rows.high[i + 1]};
                mma(sums[i / 2][j], a, {words.x, words.y});
                mma(sums[i / 2][j + 1], a, {words.z, words.w});
            }
        }
    }

    __device__ Sum at(unsigned row, unsigned column) const {
        return sums[row / 2][column / 2][row % 2 * 2 + column % 2];
    }
};

/* Which of the warp's 64 columns is this thread's i-th. */
static inline __device__ unsigned thread_column(unsigned i) {
    return i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2;
}
