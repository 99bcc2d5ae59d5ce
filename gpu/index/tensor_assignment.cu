/* Nearest centroids on the tensor cores. Rows, less the centroids' mean, and weights are scaled to
 * length 1 and rounded to FP16, which puts each cost within a known distance of the FP32 kernel's.
 * A row whose best cost is clear of the next by more than that is settled. The rest go to the FP32
 * kernel, so every label is the one that it would give. */
#include "gpu/index/assignment.cuh"
#include "gpu/mma.cuh"

namespace {

constexpr unsigned WARPS = 4;
constexpr size_t MOST_PACKED_BYTES = 72 << 20;
/* Shorter vectors count as this long, since their squares may underflow. */
constexpr float LEAST_LENGTH = 0x1p-50F;
constexpr float UNDERFLOW_ERROR = 0x1p-100F;

/* A cost lies between low_bias + length x row length x (product - tolerance) and twice the two
 * errors above that. */
struct __align__(16) centroid_terms {
    float low_bias, length;
    float product_error; /* length x tolerance */
    float bias_error;
};

struct tensor_job {
    assignment work;
    unsigned steps, columns; /* the second is whole groups */
    uint32_t *packed_rows, *packed_centroids;
    float *row_lengths;
    centroid_terms *terms;
};

__device__ inline float warp_sum(float value) {
    for (unsigned apart = WARP / 2; apart > 0; apart /= 2) {
        value += __shfl_xor_sync(WHOLE_WARP, value, apart);
    }
    return value;
}

__device__ inline unsigned warp_in_grid() {
    return blockIdx.x * WARPS + threadIdx.x / WARP;
}

/* The whole warp packs value(0) to value(size - 1) at length 1, and learns their length. */
template <typename Value>
__device__ float pack_unit(uint32_t *packed, unsigned steps, unsigned size, Value value) {
    float square = 0;
    for (unsigned at = threadIdx.x % WARP; at < size; at += WARP) {
        square = fmaf(value(at), value(at), square);
    }
    float length = fmaxf(sqrtf(warp_sum(square)), LEAST_LENGTH);
    float scale = 1 / length;
    for (unsigned word = threadIdx.x % WARP; word < steps * STEP_WORDS; word += WARP) {
        packed[packed_place(warp_in_grid(), word, steps)] =
            pack_halves(2 * word < size ? value(2 * word) * scale : 0,
                        2 * word + 1 < size ? value(2 * word + 1) * scale : 0);
    }
    return length;
}

/* Rounding both factors costs 2^-10 of the lengths' product. Each addition, here or in the FP32
 * kernel, costs up to 2^-23 of the terms' magnitudes, and tensor cores may truncate. */
__global__ void __launch_bounds__(WARPS *WARP) pack_centroids(tensor_job job) {
    const assignment &a = job.work;
    if (a.is_stopped()) {
        return;
    }
    unsigned index = warp_in_grid();
    const float *place = a.table + centroid_place(a.shape, 0, index);
    bool present = index < a.shape.panels * CENTROID_PANEL && place[0] < INFINITY;
    unsigned size = present ? a.shape.size : 0;
    auto weight = [=](unsigned at) { return place[(at + 1) * CENTROID_PANEL]; };
    float length = pack_unit(job.packed_centroids, job.steps, size, weight);
    float shift = 0, magnitude = 0;
    for (unsigned at = threadIdx.x % WARP; at < size; at += WARP) {
        float term = weight(at) * (float)a.means[at];
        shift += term;
        magnitude += fabsf(term);
    }
    shift = warp_sum(shift);
    magnitude = warp_sum(magnitude);
    if (threadIdx.x % WARP == 0) {
        float bias = present ? place[0] : 0;
        float error = (size + 16) * 0x1p-23F * (fabsf(bias) + magnitude) + UNDERFLOW_ERROR;
        float tolerance = 0x1.04p-10F + size * 0x1p-20F;
        job.terms[index] = {present ? bias + shift - error : INFINITY, length, length * tolerance,
                            error};
    }
}

__global__ void __launch_bounds__(WARPS *WARP) pack_rows(tensor_job job) {
    const assignment &a = job.work;
    if (a.is_stopped()) {
        return;
    }
    unsigned row = warp_in_grid();
    bool present = row < a.rows;
    const float *cells = present ? a.source.at(a.first_row + row) : nullptr;
    float length = pack_unit(job.packed_rows, job.steps, present ? a.shape.size : 0,
                             [&](unsigned at) { return cells[at] - (float)a.means[at]; });
    if (threadIdx.x % WARP == 0) {
        job.row_lengths[row] = length;
    }
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        *a.doubtful_count = 0;
    }
}

/* A row's two lowest costs, each at the low end of its range. */
struct ranking {
    float best = INFINITY, second = INFINITY;
    unsigned label = 0;

    __device__ void add(float cost, unsigned centroid) {
        second = fminf(second, fmaxf(cost, best));
        label = cost < best ? centroid : label;
        best = fminf(best, cost);
    }

    /* The four threads that share a row end with the same ranking, but for the label of a tie. */
    __device__ void merge_across_threads() {
        for (unsigned flip = 1; flip < 4; flip *= 2) {
            second = fminf(second, __shfl_xor_sync(WHOLE_WARP, second, flip));
            add(__shfl_xor_sync(WHOLE_WARP, best, flip), __shfl_xor_sync(WHOLE_WARP, label, flip));
        }
    }
};

__device__ inline void multiply_group(const tensor_job &job, unsigned first_row,
                                      unsigned first_centroid, warp_product<float> &product) {
    const uint4 *rows = packed_start(job.packed_rows, first_row, job.steps);
    const uint4 *columns = packed_start(job.packed_centroids, first_centroid, job.steps);
#pragma unroll 1
    for (unsigned step = 0; step < job.steps; step++, rows += PACKED_STEP, columns += PACKED_STEP) {
        uint4 upper = __ldg(rows), lower = __ldg(rows + WARP);
        product.add_step(
            {{upper.x, upper.z, lower.x, lower.z}, {upper.y, upper.w, lower.y, lower.w}}, columns);
    }
}

/* A warp takes 32 rows through all the centroids. */
__global__ void __launch_bounds__(WARPS *WARP, 3) rank_centroids(tensor_job job) {
    const assignment &a = job.work;
    unsigned first_row = warp_in_grid() * MMA_ROWS;
    if (a.is_stopped() || first_row >= a.rows) {
        return;
    }
    unsigned own_row = first_row + threadIdx.x % WARP / 4;
    ranking rankings[THREAD_ROWS];
    float lengths[THREAD_ROWS];
#pragma unroll
    for (unsigned i = 0; i < THREAD_ROWS; i++) {
        lengths[i] = job.row_lengths[own_row + 8 * i];
    }
    for (unsigned first = 0; first < job.columns; first += MMA_COLUMNS) {
        warp_product<float> product;
        multiply_group(job, first_row, first, product);
#pragma unroll
        for (unsigned j = 0; j < THREAD_COLUMNS; j++) {
            unsigned centroid = first + thread_column(j);
            centroid_terms terms = job.terms[centroid];
#pragma unroll
            for (unsigned i = 0; i < THREAD_ROWS; i++) {
                float slope = fmaf(product.at(i, j), terms.length, -terms.product_error);
                rankings[i].add(fmaf(slope, lengths[i], terms.low_bias), centroid);
            }
        }
    }
#pragma unroll
    for (unsigned i = 0; i < THREAD_ROWS; i++) {
        ranking &found = rankings[i];
        found.merge_across_threads();
        unsigned row = own_row + 8 * i;
        if (threadIdx.x % 4 == 0 && row < a.rows) {
            centroid_terms terms = job.terms[found.label];
            float high = found.best + 2 * fmaf(terms.product_error, lengths[i], terms.bias_error);
            a.labels[row] = found.label;
            if (!(high < found.second)) {
                a.doubtful[atomicAdd(a.doubtful_count, 1U)] = row;
            }
        }
    }
}

} // namespace

status queue_tensor_assignment(task *t, stream *s, const assignment &whole) {
    size_t scratch_before = s->scratch_used;
    tensor_job job = {};
    job.work = whole;
    job.steps = divide_up(whole.shape.size, 2 * STEP_WORDS);
    job.columns = round_up(whole.shape.panels * CENTROID_PANEL, MMA_COLUMNS);
    TRY(stream_scratch(t, s, packed_words(job.columns, job.steps), &job.packed_centroids));
    TRY(stream_scratch(t, s, job.columns, &job.terms));
    TRY(stream_scratch(t, s, 1, &job.work.doubtful_count));
    size_t row_bytes = (job.steps * STEP_WORDS + 2) * sizeof(uint32_t);
    size_t fit = min_size(stream_room(s), MOST_PACKED_BYTES) / row_bytes / MMA_COLUMNS;
    size_t most = min_size(max_size(fit, 1), divide_up(whole.rows, MMA_COLUMNS)) * MMA_COLUMNS;
    TRY(stream_scratch(t, s, packed_words(most, job.steps), &job.packed_rows));
    TRY(stream_scratch(t, s, most, &job.row_lengths));
    TRY(stream_scratch(t, s, most, &job.work.doubtful));
    TRY(launch(t, s, pack_centroids, job.columns / WARPS, WARPS * WARP, job));
    for (size_t done = 0; done < whole.rows; done += most) {
        job.work.first_row = whole.first_row + done;
        job.work.rows = min_size(most, whole.rows - done);
        job.work.labels = whole.labels + done;
        size_t strips = divide_up(job.work.rows, MMA_ROWS);
        TRY(launch(t, s, pack_rows, strips * MMA_ROWS / WARPS, WARPS * WARP, job));
        TRY(launch(t, s, rank_centroids, divide_up(strips, WARPS), WARPS * WARP, job));
        TRY(queue_plain_assignment(t, s, job.work));
    }
    s->scratch_used = scratch_before;
    return STATUS_OK;
}
