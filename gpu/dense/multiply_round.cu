/* The screen for a batch: cuBLAS multiplies the codes on the tensor cores. */
#include "gpu/dense/round.cuh"

constexpr unsigned THREAD_QUERIES = 32;

/* From panels to the plain rows that cuBLAS takes, 16 codes a thread. Neighbouring threads take
 * neighbouring rows, as the panels hold them. */
static __global__ void unpack_panels(dense_round round) {
    size_t pieces = round.code_stride / sizeof(int4);
    size_t thread = thread_in_grid();
    size_t piece = thread / PANEL_ROWS % pieces;
    size_t offset = thread / PANEL_ROWS / pieces * PANEL_ROWS + thread % PANEL_ROWS;
    size_t row = round.first_row + offset;
    if (row >= round.end_row) {
        return;
    }
    const dense_panel *panel = panel_of(round.rows, row);
    int quads[4];
#pragma unroll
    for (size_t i = 0; i < 4; i++) {
        size_t quad = piece * 4 + i;
        quads[i] = quad < round.rows.layout.quads ? quad_of(panel, row, quad) : 0;
    }
    reinterpret_cast<int4 *>(round.unpacked)[offset * pieces + piece] =
        int4{quads[0], quads[1], quads[2], quads[3]};
}

/* Masks are read only for the rare pairs that survive. */
static __device__ unsigned sift_row(const dense_round &round, unsigned first_query, size_t row) {
    size_t rows = round.end_row - round.first_row;
    const int *products = round.products + first_query * rows + (row - round.first_row);
    const query_state *queries = round.queries + first_query;
    unsigned left = round.query_count - first_query;
    unsigned count = left < THREAD_QUERIES ? left : THREAD_QUERIES;
    row_terms terms = terms_of(panel_of(round.rows, row), row);
    unsigned survived = 0;
#pragma unroll 8
    for (unsigned i = 0; i < count; i++) {
        survived |= (unsigned)survives(queries[i], terms, __ldg(products + i * rows)) << i;
    }
    for (unsigned unchecked = survived; unchecked != 0; unchecked &= unchecked - 1) {
        int i = __ffs((int)unchecked) - 1;
        survived ^= (unsigned)!passes(queries[i], row) << i;
    }
    return survived;
}

static __global__ void sift_products(dense_round round) {
    size_t row = round.first_row + thread_in_grid();
    unsigned first_query = blockIdx.y * THREAD_QUERIES;
    unsigned survived = row < round.end_row ? sift_row(round, first_query, row) : 0;
    offer_survivors(round, first_query, survived, row);
}

status multiply_round(task *t, stream *s, const dense_round &round) {
    size_t rows = round.end_row - round.first_row;
    TRY(launch(t, s, unpack_panels, blocks_for(rows * round.code_stride / sizeof(int4)),
               DENSE_THREADS, round));
    const int one = 1;
    const int zero = 0;
    int depth = (int)round.code_stride;
    cublasHandle_t blas = nullptr;
    TRY(stream_blas(t, s, &blas));
    TRY(cublas_status(t, cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, (int)rows,
                                      (int)round.query_count, depth, &one, round.unpacked,
                                      CUDA_R_8I, depth, round.codes, CUDA_R_8I, depth, &zero,
                                      round.products, CUDA_R_32I, (int)rows, CUBLAS_COMPUTE_32I,
                                      CUBLAS_GEMM_DEFAULT)));
    dim3 grid(blocks_for(rows), (unsigned)divide_up(round.query_count, THREAD_QUERIES));
    return launch(t, s, sift_products, grid, DENSE_THREADS, round);
}
