/* Rows against centroids. A block takes 64 rows of one part through all its centroids, 64 at a
 * time; a thread keeps a 4 x 4 square of costs in registers, so each value read from shared memory
 * serves four products. No rows x centroids matrix exists unless the costs are the answer. */
#include "gpu/stream.cuh"

constexpr unsigned TILE = 64, SQUARE = 4, SIDE = TILE / SQUARE, DEPTH = 16, THREADS = SIDE * SIDE;

struct centroid_job {
    centroid_shape shape;
    const float *table, *cells;
    size_t rows;
    uint32_t *labels; /* parts x rows, or */
    float *costs;     /* rows x centroids */
};

/* Line 0 is the bias. Places past the last panel cost infinity. */
static __device__ float table_value(const centroid_job &job, size_t centroid, size_t line) {
    size_t panel = centroid / CENTROID_PANEL;
    if (panel >= job.shape.panels || line > job.shape.size) {
        return line == 0 ? INFINITY : 0;
    }
    size_t first_line = (blockIdx.y * job.shape.panels + panel) * (job.shape.size + 1);
    return job.table[(first_line + line) * CENTROID_PANEL + centroid % CENTROID_PANEL];
}

static __device__ void tile_costs(const centroid_job &job, size_t first_centroid,
                                  float costs[SQUARE][SQUARE]) {
    __shared__ float pieces[TILE][DEPTH + 1];
    __shared__ float weights[DEPTH][TILE];
    unsigned column = threadIdx.x % SIDE * SQUARE, row = threadIdx.x / SIDE * SQUARE;
#pragma unroll
    for (unsigned i = 0; i < SQUARE * SQUARE; i++) {
        costs[i / SQUARE][i % SQUARE] = table_value(job, first_centroid + column + i % SQUARE, 0);
    }
    for (size_t first = 0; first < job.shape.size; first += DEPTH) {
        __syncthreads();
        for (unsigned i = threadIdx.x; i < TILE * DEPTH; i += THREADS) {
            size_t source = size_t{blockIdx.x} * TILE + i / DEPTH, at = first + i % DEPTH;
            size_t piece = (source * job.shape.parts + blockIdx.y) * job.shape.size;
            pieces[i / DEPTH][i % DEPTH] =
                source < job.rows && at < job.shape.size ? job.cells[piece + at] : 0;
            weights[i / TILE][i % TILE] =
                table_value(job, first_centroid + i % TILE, first + i / TILE + 1);
        }
        __syncthreads();
        for (unsigned at = 0; at < DEPTH && first + at < job.shape.size; at++) {
#pragma unroll
            for (unsigned i = 0; i < SQUARE * SQUARE; i++) {
                float &cost = costs[i / SQUARE][i % SQUARE];
                cost = fmaf(pieces[row + i / SQUARE][at], weights[at][column + i % SQUARE], cost);
            }
        }
    }
}

static __global__ void __launch_bounds__(THREADS) find_nearest(centroid_job job) {
    float best[SQUARE] = {INFINITY, INFINITY, INFINITY, INFINITY};
    unsigned labels[SQUARE] = {};
    for (unsigned first = 0; first < job.shape.panels * CENTROID_PANEL; first += TILE) {
        float costs[SQUARE][SQUARE];
        tile_costs(job, first, costs);
#pragma unroll
        for (unsigned i = 0; i < SQUARE * SQUARE; i++) {
            if (costs[i / SQUARE][i % SQUARE] < best[i / SQUARE]) {
                best[i / SQUARE] = costs[i / SQUARE][i % SQUARE];
                labels[i / SQUARE] = first + threadIdx.x % SIDE * SQUARE + i % SQUARE;
            }
        }
    }
    /* The 16 threads that share a row are half a warp. */
#pragma unroll
    for (unsigned i = 0; i < SQUARE; i++) {
        for (unsigned flip = SIDE / 2; flip > 0; flip /= 2) {
            float cost = __shfl_xor_sync(WHOLE_WARP, best[i], flip);
            unsigned label = __shfl_xor_sync(WHOLE_WARP, labels[i], flip);
            if (cost < best[i] || (cost == best[i] && label < labels[i])) {
                best[i] = cost;
                labels[i] = label;
            }
        }
        size_t row = size_t{blockIdx.x} * TILE + threadIdx.x / SIDE * SQUARE + i;
        if (threadIdx.x % SIDE == 0 && row < job.rows) {
            job.labels[blockIdx.y * job.rows + row] = labels[i];
        }
    }
}

/* Here blockIdx.z picks the centroids, so that a lone query still fills several blocks. */
static __global__ void __launch_bounds__(THREADS) write_costs(centroid_job job) {
    size_t centroids = job.shape.panels * CENTROID_PANEL;
    float costs[SQUARE][SQUARE];
    tile_costs(job, size_t{blockIdx.z} * TILE, costs);
#pragma unroll
    for (unsigned i = 0; i < SQUARE * SQUARE; i++) {
        size_t row = size_t{blockIdx.x} * TILE + threadIdx.x / SIDE * SQUARE + i / SQUARE;
        size_t centroid = size_t{blockIdx.z} * TILE + threadIdx.x % SIDE * SQUARE + i % SQUARE;
        if (row < job.rows && centroid < centroids) {
            job.costs[row * centroids + centroid] = costs[i / SQUARE][i % SQUARE];
        }
    }
}

status gpu_nearest_centroid(task *t, const kernel_call *call) {
    const nearest_centroid_arguments *a = call->nearest_centroid;
    stream *s = call->stream;
    float *table = nullptr;
    centroid_job job = {};
    TRY(stream_upload(t, s, a->table, centroid_table_floats(a->shape), &table));
    TRY(stream_scratch(t, s, a->shape.parts * a->rows, &job.labels));
    job.shape = a->shape;
    job.table = table;
    job.cells = static_cast<const float *>(call->blocks[0].data) +
                a->first_row * a->shape.parts * a->shape.size;
    job.rows = a->rows;
    TRY(launch(t, s, find_nearest, dim3(divide_up(a->rows, TILE), a->shape.parts), THREADS, job));
    return stream_download(t, s, a->labels, job.labels, call->output_bytes);
}

status gpu_centroid_costs(task *t, const kernel_call *call) {
    const centroid_costs_arguments *a = call->centroid_costs;
    stream *s = call->stream;
    size_t centroids = a->shape.panels * CENTROID_PANEL;
    float *queries = nullptr;
    centroid_job job = {};
    TRY(stream_upload(t, s, a->queries, a->query_count * a->shape.size, &queries));
    TRY(stream_scratch(t, s, a->query_count * centroids, &job.costs));
    job.shape = a->shape;
    job.table = static_cast<const float *>(call->blocks[0].data);
    job.cells = queries;
    job.rows = a->query_count;
    TRY(launch(t, s, write_costs, dim3(divide_up(job.rows, TILE), 1, divide_up(centroids, TILE)),
               THREADS, job));
    return stream_download(t, s, a->costs, job.costs, call->output_bytes);
}
