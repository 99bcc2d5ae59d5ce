/* Rows against centroids in FP32. A block takes 64 rows of one part through all its centroids, 64
 * at a time; a thread keeps a 4 x 4 square of costs in registers, so two reads of shared memory
 * serve sixteen products. No rows x centroids matrix exists unless the costs are the answer. */
#include "gpu/index/assignment.cuh"

constexpr unsigned TILE = 64, SQUARE = 4, SIDE = TILE / SQUARE, DEPTH = 16, THREADS = SIDE * SIDE;
static_assert(DEPTH == SIDE, "the threads that share four rows fetch a dimension of them each");

/* Below these, most of a tensor-core product would be padding. */
constexpr size_t TENSOR_FROM_SIZE = 16, TENSOR_FROM_PANELS = 2;

struct centroid_part {
    centroid_shape shape;
    const float *table;
    unsigned part;
};

/* Line 0 is the bias. Places past the last panel cost infinity. */
static __device__ float table_value(const centroid_part &p, unsigned centroid, unsigned line) {
    if (centroid >= p.shape.panels * CENTROID_PANEL || line > p.shape.size) {
        return line == 0 ? INFINITY : 0;
    }
    return p.table[centroid_place(p.shape, p.part, centroid) + line * CENTROID_PANEL];
}

/* `pieces` are the thread's four rows, or null. */
static __device__ void tile_costs(const centroid_part &p, const float *const (&pieces)[SQUARE],
                                  unsigned first_centroid, float (&costs)[SQUARE][SQUARE]) {
    __shared__ __align__(16) float cells[DEPTH][TILE + SQUARE];
    __shared__ __align__(16) float weights[DEPTH][TILE];
    unsigned column = threadIdx.x % SIDE * SQUARE, row = threadIdx.x / SIDE * SQUARE;
#pragma unroll
    for (unsigned i = 0; i < SQUARE * SQUARE; i++) {
        costs[i / SQUARE][i % SQUARE] = table_value(p, first_centroid + column + i % SQUARE, 0);
    }
    for (unsigned first = 0; first < p.shape.size; first += DEPTH) {
        unsigned depth = min((unsigned)p.shape.size - first, DEPTH);
#pragma unroll
        for (unsigned i = 0; i < SQUARE; i++) {
            unsigned at = threadIdx.x % SIDE, line = i * (THREADS / TILE) + threadIdx.x / TILE;
            cells[at][row + i] = pieces[i] && at < depth ? pieces[i][first + at] : 0;
            weights[line][threadIdx.x % TILE] =
                table_value(p, first_centroid + threadIdx.x % TILE, first + line + 1);
        }
        __syncthreads();
#pragma unroll 4
        for (unsigned at = 0; at < depth; at++) {
            float4 x = *reinterpret_cast<const float4 *>(&cells[at][row]);
            float4 w = *reinterpret_cast<const float4 *>(&weights[at][column]);
            const float left[SQUARE] = {x.x, x.y, x.z, x.w}, right[SQUARE] = {w.x, w.y, w.z, w.w};
#pragma unroll
            for (unsigned i = 0; i < SQUARE * SQUARE; i++) {
                float &cost = costs[i / SQUARE][i % SQUARE];
                cost = fmaf(left[i / SQUARE], right[i % SQUARE], cost);
            }
        }
        __syncthreads();
    }
}

static __device__ size_t own_row(unsigned i) {
    return size_t{blockIdx.x} * TILE + threadIdx.x / SIDE * SQUARE + i;
}

static __global__ void __launch_bounds__(THREADS) find_nearest(assignment job) {
    size_t count = job.is_stopped() ? 0 : job.doubtful ? *job.doubtful_count : job.rows;
    if (size_t{blockIdx.x} * TILE >= count) {
        return;
    }
    uint32_t rows[SQUARE] = {};
    const float *pieces[SQUARE] = {};
#pragma unroll
    for (unsigned i = 0; i < SQUARE; i++) {
        if (own_row(i) < count) {
            rows[i] = job.doubtful ? job.doubtful[own_row(i)] : own_row(i);
            pieces[i] = job.source.at(job.first_row + rows[i]) + blockIdx.y * job.shape.size;
        }
    }
    float best[SQUARE] = {INFINITY, INFINITY, INFINITY, INFINITY};
    unsigned labels[SQUARE] = {};
    for (unsigned first = 0; first < job.shape.panels * CENTROID_PANEL; first += TILE) {
        float costs[SQUARE][SQUARE];
        tile_costs({job.shape, job.table, blockIdx.y}, pieces, first, costs);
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
        if (threadIdx.x % SIDE == 0 && pieces[i]) {
            job.labels[blockIdx.y * job.label_stride + rows[i]] = labels[i];
        }
    }
}

status queue_plain_assignment(task *t, stream *s, const assignment &job) {
    return launch(t, s, find_nearest, dim3(divide_up(job.rows, TILE), job.shape.parts), THREADS,
                  job);
}

status queue_assignment(task *t, const kernel_call *call, const assignment &job) {
    bool suits = job.shape.parts == 1 && job.shape.size >= TENSOR_FROM_SIZE &&
                 job.shape.panels >= TENSOR_FROM_PANELS;
    return call->twin == TWIN_TENSOR && suits ? queue_tensor_assignment(t, call->stream, job)
                                              : queue_plain_assignment(t, call->stream, job);
}

struct distance_job {
    assignment work;
    const float *centroids;
    size_t room;
    float *distances;
};

static __global__ void __launch_bounds__(THREADS) measure_rows(distance_job job) {
    const assignment &a = job.work;
    size_t row = size_t{blockIdx.x} * THREADS + threadIdx.x, part = blockIdx.y;
    if (!a.is_stopped() && row < a.rows) {
        size_t centroid = part * job.room + a.labels[part * a.label_stride + row];
        job.distances[part * a.rows + row] =
            squared_distance(a.source.at(a.first_row + row) + part * a.shape.size,
                             job.centroids + centroid * a.shape.size, a.shape.size);
    }
}

status queue_distances(task *t, stream *s, const assignment &job, const float *centroids,
                       size_t room, float *distances) {
    return launch(t, s, measure_rows, dim3(divide_up(job.rows, THREADS), job.shape.parts), THREADS,
                  distance_job{job, centroids, room, distances});
}

status gpu_nearest_centroid(task *t, const kernel_call *call) {
    const nearest_centroid_arguments *a = call->nearest_centroid;
    stream *s = call->stream;
    size_t pieces = a->shape.parts * a->rows, room = a->shape.panels * CENTROID_PANEL;
    assignment job = {};
    job.shape = a->shape;
    job.source = {a->source, nullptr, a->shape.parts * a->shape.size};
    job.first_row = a->first_row;
    job.rows = job.label_stride = a->rows;
    float *centroids = nullptr, *distances = nullptr;
    TRY(upload_addresses(t, s, call->blocks, call->block_count, &job.source.blocks));
    TRY(stream_upload(t, s, a->means, job.source.width, &job.means));
    TRY(stream_upload(t, s, a->table, centroid_table_floats(a->shape), &job.table));
    TRY(stream_upload(t, s, a->centroids, a->distances ? room * job.source.width : 0, &centroids));
    TRY(stream_scratch(t, s, pieces, &job.labels));
    TRY(stream_scratch(t, s, a->distances ? pieces : 0, &distances));
    TRY(queue_assignment(t, call, job));
    if (a->distances) {
        TRY(queue_distances(t, s, job, centroids, room, distances));
        TRY(stream_start_download(t, s, a->distances, distances, pieces * sizeof *distances));
    }
    return stream_download(t, s, a->labels, job.labels, pieces * sizeof *job.labels);
}

struct cost_job {
    centroid_part centroids;
    const float *queries;
    size_t query_count;
    float *costs;
};

/* Here blockIdx.y picks the centroids, so that a lone query still fills several blocks. */
static __global__ void __launch_bounds__(THREADS) write_costs(cost_job job) {
    const centroid_shape &shape = job.centroids.shape;
    size_t centroids = shape.panels * CENTROID_PANEL;
    const float *pieces[SQUARE];
#pragma unroll
    for (unsigned i = 0; i < SQUARE; i++) {
        pieces[i] = own_row(i) < job.query_count ? job.queries + own_row(i) * shape.size : nullptr;
    }
    float costs[SQUARE][SQUARE];
    tile_costs(job.centroids, pieces, blockIdx.y * TILE, costs);
#pragma unroll
    for (unsigned i = 0; i < SQUARE * SQUARE; i++) {
        size_t centroid = blockIdx.y * TILE + threadIdx.x % SIDE * SQUARE + i % SQUARE;
        if (pieces[i / SQUARE] && centroid < centroids) {
            job.costs[own_row(i / SQUARE) * centroids + centroid] = costs[i / SQUARE][i % SQUARE];
        }
    }
}

status gpu_centroid_costs(task *t, const kernel_call *call) {
    const centroid_costs_arguments *a = call->centroid_costs;
    stream *s = call->stream;
    size_t centroids = a->shape.panels * CENTROID_PANEL;
    float *queries = nullptr, *costs = nullptr;
    TRY(stream_upload(t, s, a->queries, a->query_count * a->shape.size, &queries));
    TRY(stream_scratch(t, s, a->query_count * centroids, &costs));
    cost_job job = {{a->shape, static_cast<const float *>(call->blocks[0].data), 0},
                    queries,
                    a->query_count,
                    costs};
    TRY(launch(t, s, write_costs, dim3(divide_up(a->query_count, TILE), divide_up(centroids, TILE)),
               THREADS, job));
    return stream_download(t, s, a->costs, costs, call->output_bytes);
}
