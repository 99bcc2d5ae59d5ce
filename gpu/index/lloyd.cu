/* Iterations of k-means, queued one behind another with no wait between them. Rows are sorted by
 * label and summed in their own order, with no atomics on floats, so a seed always gives the same
 * centroids, and the same labels give the CPU's bits. */
#include "gpu/index/assignment.cuh"

namespace {

constexpr unsigned THREADS = 128;
/* The sort cuts each part's rows into slices, and keeps a tally for each slice and cluster. */
constexpr size_t LEAST_SLICE_ROWS = 1024, MOST_TALLIES = 1 << 21;
constexpr size_t MOST_SUMS = 1 << 21;

struct member_run {
    unsigned start, count;
};

struct lloyd_job {
    assignment work;
    lloyd_settings settings;
    size_t iteration;
    size_t *counts;
    lloyd_state state;
    unsigned clusters, slices, slice_rows;
    unsigned *tallies; /* [slice][cluster], then the number of members given a place */
    member_run *runs;
    uint32_t *members;
    unsigned first_cluster, end_cluster; /* those whose sums are held */
    double *sums, *gains;
    float *distances;
};

__device__ inline size_t thread_in_grid() {
    return size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline float *centroid_of(const lloyd_job &job, size_t part, size_t index) {
    return job.state.centroids + (part * job.settings.room + index) * job.settings.shape.size;
}

__global__ void find_means(lloyd_job job) {
    size_t size = job.settings.shape.size, part = blockIdx.y, at = thread_in_grid();
    if (!job.work.is_stopped() && at < size) {
        double mean;
        centroid_mean(centroid_of(job, part, 0) + at, job.counts[part], size, 1, &mean);
        job.work.means[part * size + at] = mean;
    }
}

__global__ void fill_table(lloyd_job job) {
    const centroid_shape &shape = job.settings.shape;
    size_t part = blockIdx.y, index = thread_in_grid();
    if (!job.work.is_stopped() && index < shape.panels * CENTROID_PANEL) {
        centroid_enter(index < job.counts[part] ? centroid_of(job, part, index) : nullptr,
                       job.work.means + part * shape.size, shape.size,
                       job.work.table + centroid_place(shape, part, index));
    }
}

__device__ inline unsigned cluster_of(const lloyd_job &job, size_t row) {
    return blockIdx.y * job.settings.room + job.work.labels[blockIdx.y * job.work.rows + row];
}

__global__ void tally_labels(lloyd_job job) {
    size_t row = thread_in_grid();
    if (!job.work.is_stopped() && row < job.work.rows) {
        atomicAdd(&job.tallies[row / job.slice_rows * job.clusters + cluster_of(job, row)], 1U);
    }
}

/* Turns each tally into the number of members in the slices before. Runs come in any order. */
__global__ void place_runs(lloyd_job job) {
    size_t cluster = thread_in_grid();
    if (job.work.is_stopped() || cluster >= job.clusters) {
        return;
    }
    constexpr unsigned AT_ONCE = 8;
    unsigned *tallies = job.tallies + cluster;
    unsigned count = 0;
    for (unsigned first = 0; first < job.slices; first += AT_ONCE) {
        unsigned own[AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; i++) {
            own[i] = first + i < job.slices ? tallies[(first + i) * job.clusters] : 0;
        }
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE && first + i < job.slices; i++) {
            tallies[(first + i) * job.clusters] = count;
            count += own[i];
        }
    }
    job.runs[cluster] = {atomicAdd(&job.tallies[job.slices * job.clusters], count), count};
}

/* A warp goes through a slice in order. Of the threads with one label, the first takes places. */
__global__ void list_members(lloyd_job job) {
    if (job.work.is_stopped()) {
        return;
    }
    size_t end = min(size_t{blockIdx.x + 1} * job.slice_rows, job.work.rows);
    for (size_t first = size_t{blockIdx.x} * job.slice_rows; first < end; first += WARP) {
        size_t row = first + threadIdx.x;
        unsigned cluster = row < end ? cluster_of(job, row) : UINT32_MAX;
        unsigned alike = __match_any_sync(WHOLE_WARP, cluster);
        unsigned rank = __popc(alike & ((1U << threadIdx.x) - 1));
        unsigned place = 0;
        if (row < end && rank == 0) {
            place = job.runs[cluster].start +
                    atomicAdd(&job.tallies[blockIdx.x * job.clusters + cluster],
                              (unsigned)__popc(alike));
        }
        place = __shfl_sync(WHOLE_WARP, place, __ffs((int)alike) - 1);
        if (row < end) {
            job.members[place + rank] = job.work.first_row + row;
        }
    }
}

/* A thread sums one dimension of one cluster, so a warp reads neighbouring floats. */
__global__ void sum_clusters(lloyd_job job) {
    size_t size = job.settings.shape.size, place = thread_in_grid();
    size_t cluster = job.first_cluster + place / size;
    if (job.work.is_stopped() || cluster >= job.end_cluster) {
        return;
    }
    constexpr unsigned AT_ONCE = 8;
    size_t offset = cluster / job.settings.room * size + place % size;
    member_run run = job.runs[cluster];
    double sum = 0;
    for (unsigned first = 0; first < run.count; first += AT_ONCE) {
        float values[AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; i++) {
            values[i] =
                job.work.source.at(job.members[run.start + min(first + i, run.count - 1)])[offset];
        }
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; i++) {
            sum += first + i < run.count ? values[i] : 0;
        }
    }
    job.sums[place] = sum;
}

__global__ void move_centroids(lloyd_job job) {
    size_t size = job.settings.shape.size, cluster = job.first_cluster + thread_in_grid();
    if (!job.work.is_stopped() && cluster < job.end_cluster) {
        job.gains[cluster] =
            lloyd_move(&job.settings, job.iteration,
                       {job.state.centroids + cluster * size, job.state.seen + cluster,
                        job.sums + thread_in_grid() * size, (double)job.runs[cluster].count});
    }
}

template <typename Real> __device__ double warp_total(const Real *values, size_t count) {
    double total = 0;
#pragma unroll 8
    for (size_t i = threadIdx.x; i < count; i += WARP) {
        total += values[i];
    }
    for (unsigned apart = WARP / 2; apart > 0; apart /= 2) {
        total += __shfl_xor_sync(WHOLE_WARP, total, apart);
    }
    return total;
}

/* One warp. */
__global__ void judge_iteration(lloyd_job job) {
    const lloyd_settings &settings = job.settings;
    if (__shfl_sync(WHOLE_WARP, (int)(threadIdx.x == 0 && job.work.is_stopped()), 0)) {
        return;
    }
    bool unseen = false;
    for (size_t part = 0; part < settings.shape.parts; part++) {
#pragma unroll 8
        for (size_t index = threadIdx.x; index < job.counts[part]; index += WARP) {
            unseen |= job.state.seen[part * settings.room + index] == 0;
        }
    }
    double gain = warp_total(job.gains, job.clusters);
    double distances =
        warp_total(job.distances, settings.shape.parts * lloyd_measured_rows(&settings));
    unseen = __any_sync(WHOLE_WARP, unseen);
    if (threadIdx.x == 0) {
        *job.work.outcome = lloyd_judge(&settings, job.iteration, gain, distances, unseen);
    }
}

size_t tally_count(const lloyd_job &job) {
    return size_t{job.slices} * job.clusters + 1;
}

size_t summed_at_once(const lloyd_job &job) {
    return min_size(job.clusters, MOST_SUMS / job.settings.shape.size);
}

status prepare(task *t, const kernel_call *call, lloyd_job *job) {
    const lloyd_arguments &a = *call->lloyd;
    const centroid_shape &shape = a.settings.shape;
    stream *s = call->stream;
    size_t window = a.settings.window;
    job->settings = a.settings;
    job->clusters = shape.parts * a.settings.room;
    job->slice_rows =
        max_size(LEAST_SLICE_ROWS, divide_up(window, divide_up(MOST_TALLIES, job->clusters)));
    job->slices = divide_up(window, job->slice_rows);
    assignment &work = job->work;
    work.shape = shape;
    work.source = {a.source, nullptr, shape.parts * shape.size};
    work.rows = work.label_stride = window;
    lloyd_outcome going = {a.first_iteration, LLOYD_GOING};
    TRY(upload_addresses(t, s, call->blocks, call->block_count, &work.source.blocks));
    TRY(stream_upload(t, s, &going, 1, &work.outcome));
    TRY(stream_upload(t, s, a.counts, shape.parts, &job->counts));
    TRY(stream_upload(t, s, a.before.seen, job->clusters, &job->state.seen));
    TRY(stream_upload(t, s, a.before.centroids, job->clusters * shape.size, &job->state.centroids));
    TRY(stream_scratch(t, s, work.source.width, &work.means));
    TRY(stream_scratch(t, s, centroid_table_floats(shape), &work.table));
    TRY(stream_scratch(t, s, shape.parts * window, &work.labels));
    TRY(stream_scratch(t, s, shape.parts * window, &job->members));
    TRY(stream_scratch(t, s, shape.parts * lloyd_measured_rows(&a.settings), &job->distances));
    TRY(stream_scratch(t, s, tally_count(*job), &job->tallies));
    TRY(stream_scratch(t, s, job->clusters, &job->runs));
    TRY(stream_scratch(t, s, job->clusters, &job->gains));
    return stream_scratch(t, s, summed_at_once(*job) * shape.size, &job->sums);
}

/* Kernels whose few threads each have a long loop take a warp a block, which spreads them out. */
status queue_iteration(task *t, const kernel_call *call, lloyd_job job) {
    stream *s = call->stream;
    const centroid_shape &shape = job.settings.shape;
    auto across = [&](size_t count, unsigned threads) {
        return dim3(divide_up(count, threads), shape.parts);
    };
    job.work.first_row = lloyd_first_row(&job.settings, job.iteration);
    TRY(launch(t, s, find_means, across(shape.size, WARP), WARP, job));
    TRY(launch(t, s, fill_table, across(shape.panels * CENTROID_PANEL, WARP), WARP, job));
    TRY(queue_assignment(t, call, job.work));
    assignment measured = job.work;
    measured.rows = lloyd_measured_rows(&job.settings);
    TRY(queue_distances(t, s, measured, job.state.centroids, job.settings.room, job.distances));

    TRY(stream_fill(t, s, job.tallies, 0, tally_count(job) * sizeof *job.tallies));
    TRY(launch(t, s, tally_labels, across(job.work.rows, THREADS), THREADS, job));
    TRY(launch(t, s, place_runs, divide_up(job.clusters, WARP), WARP, job));
    TRY(launch(t, s, list_members, across(job.slices, 1), WARP, job));

    for (; job.first_cluster < job.clusters; job.first_cluster = job.end_cluster) {
        size_t count = min_size(summed_at_once(job), job.clusters - job.first_cluster);
        job.end_cluster = job.first_cluster + count;
        TRY(launch(t, s, sum_clusters, divide_up(count * shape.size, THREADS), THREADS, job));
        TRY(launch(t, s, move_centroids, divide_up(count, WARP), WARP, job));
    }
    return launch(t, s, judge_iteration, 1, WARP, job);
}

} // namespace

status gpu_lloyd(task *t, const kernel_call *call) {
    const lloyd_arguments &a = *call->lloyd;
    stream *s = call->stream;
    lloyd_job job = {};
    TRY(prepare(t, call, &job));
    for (job.iteration = a.first_iteration; job.iteration < a.end_iteration; job.iteration++) {
        TRY(queue_iteration(t, call, job));
    }
    TRY(stream_start_download(t, s, a.outcome, job.work.outcome, sizeof *a.outcome));
    TRY(stream_start_download(t, s, a.after.seen, job.state.seen, job.clusters * sizeof(double)));
    return stream_download(t, s, a.after.centroids, job.state.centroids, call->output_bytes);
}
