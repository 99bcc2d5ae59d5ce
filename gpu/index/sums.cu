/* A thread sums one dimension of one cluster. Members come sorted, so there are no atomics, a warp
 * reads neighbouring floats, and the sums equal the CPU's bit for bit. */
#include "gpu/lane.cuh"

constexpr unsigned THREADS = 128;

struct sums_job {
    cluster_sums_arguments on_device;
    const float *cells;
};

static __global__ void sum_clusters(sums_job job) {
    const cluster_sums_arguments &a = job.on_device;
    size_t place = size_t{blockIdx.x} * THREADS + threadIdx.x, cluster = place / a.size;
    if (cluster < a.parts * a.clusters) {
        const float *column = job.cells + cluster / a.clusters * a.size + place % a.size;
        double sum = 0;
        for (size_t at = a.starts[cluster], end = a.starts[cluster + 1]; at < end; at++) {
            sum += column[a.members[at] * a.parts * a.size];
        }
        a.sums[place] = sum;
    }
}

status gpu_cluster_sums(task *t, const kernel_call *call) {
    const cluster_sums_arguments *a = call->cluster_sums;
    lane *l = call->lane;
    size_t clusters = a->parts * a->clusters;
    uint32_t *members = nullptr, *starts = nullptr;
    double *sums = nullptr;
    TRY(lane_upload(t, l, a->members, a->starts[clusters], &members));
    TRY(lane_upload(t, l, a->starts, clusters + 1, &starts));
    TRY(lane_scratch(t, l, clusters * a->size, &sums));
    sums_job job = {{a->parts, a->size, a->clusters, members, starts, sums},
                    static_cast<const float *>(call->blocks[0].data)};
    TRY(launch(t, l, sum_clusters, divide_up(clusters * a->size, THREADS), THREADS, job));
    return lane_download(t, l, a->sums, sums, call->output_bytes);
}
