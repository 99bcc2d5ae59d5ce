/* The twin of tensor_round(): cuBLAS multiplies the codes, a slice of the round at a time. */
#include "gpu/dense/round.cuh"

constexpr unsigned THREAD_QUERIES = 32;

struct slice_job {
    dense_round round; /* with the slice's tiles */
    int8_t *unpacked;  /* their codes, row after row */
    int *products;     /* queries x rows */
};

/* From panels to the plain rows that cuBLAS takes, 16 codes a thread. */
static __global__ void unpack_panels(slice_job job) {
    const dense_round &round = job.round;
    size_t row = tile_start(round, blockIdx.x) + threadIdx.x;
    octet codes[2] = {};
#pragma unroll
    for (unsigned i = 0; i < 2; i++) {
        size_t line = blockIdx.y * 2 + i;
        if (row < round.rows.layout.coded_rows && line < round.rows.layout.lines) {
            codes[i] = octet_of(panel_of(round.rows, row), row, line);
        }
    }
    reinterpret_cast<uint4 *>(job.unpacked)[thread_in_grid() * gridDim.y + blockIdx.y] =
        uint4{codes[0].first, codes[0].second, codes[1].first, codes[1].second};
}

/* Masks are read only for the rare pairs that survive. */
static __global__ void sift_products(slice_job job) {
    const dense_round &round = job.round;
    size_t row = tile_start(round, blockIdx.x) + threadIdx.x;
    if (row >= round.rows.layout.rows) {
        return;
    }
    size_t rows = size_t{round.tiles} * TILE_ROWS;
    unsigned first_query = blockIdx.y * THREAD_QUERIES;
    const int *products = job.products + first_query * rows + thread_in_grid();
    query_state *queries = round.queries + first_query;
    unsigned count = min(round.query_count - first_query, THREAD_QUERIES);
    row_terms terms = terms_of(round.rows, row);
    unsigned survived = 0;
#pragma unroll 8
    for (unsigned i = 0; i < count; i++) {
        survived |= (unsigned)survives(queries[i], terms, __ldg(products + i * rows)) << i;
    }
    for (; survived != 0; survived &= survived - 1) {
        query_state &query = queries[__ffs((int)survived) - 1];
        if (passes(query, row)) {
            add_candidate(query, row);
        }
    }
}

static status multiply_slice(task *t, stream *s, const slice_job &job) {
    const dense_round &round = job.round;
    TRY(launch(t, s, unpack_panels, dim3(round.tiles, round.code_stride / sizeof(int4)), TILE_ROWS,
               job));
    const int one = 1;
    const int zero = 0;
    int rows = (int)(round.tiles * TILE_ROWS);
    int depth = (int)round.code_stride;
    cublasHandle_t blas;
    TRY(stream_blas(t, s, &blas));
    TRY(cublas_status(t, cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, rows, (int)round.query_count,
                                      depth, &one, job.unpacked, CUDA_R_8I, depth, round.codes,
                                      CUDA_R_8I, depth, &zero, job.products, CUDA_R_32I, rows,
                                      CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT)));
    dim3 grid(round.tiles, divide_up(round.query_count, THREAD_QUERIES));
    return launch(t, s, sift_products, grid, TILE_ROWS, job);
}

status multiply_round(task *t, stream *s, const dense_round &round) {
    size_t tile_bytes = TILE_ROWS * (round.code_stride + round.query_count * sizeof(int));
    size_t most = min_size(SCREEN_SCRATCH_BYTES / tile_bytes, round.tiles);
    size_t scratch_before = s->scratch_used;
    slice_job job = {round, nullptr, nullptr};
    TRY(stream_scratch(t, s, most * TILE_ROWS * round.code_stride, &job.unpacked));
    TRY(stream_scratch(t, s, most * TILE_ROWS * round.query_count, &job.products));
    for (size_t done = 0; done < round.tiles; done += most) {
        job.round.first_turn = round.first_turn + done;
        job.round.tiles = min_size(most, round.tiles - done);
        TRY(multiply_slice(t, s, job));
    }
    s->scratch_used = scratch_before;
    return STATUS_OK;
}
