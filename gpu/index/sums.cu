/* A thread sums one dimension of one cluster. Members come sorted, so there are no atomics, a warp
 * reads neighbouring floats, and the sums equal the CPU's bit for bit. */
#include "gpu/stream.cuh"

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
    stream *s = call->stream;
    size_t clusters = a->parts * a->clusters;
    uint32_t *members = nullptr, *starts = nullptr;
    double *sums = nullptr;
    TRY(stream_upload(t, s, a->members, a->starts[clusters], &members));
    TRY(stream_upload(t, s, a->starts, clusters + 1, &starts));
    TRY(stream_scratch(t, s, clusters * a->size, &sums));
    sums_job job = {{a->parts, a->size, a->clusters, members, starts, sums},
                    static_cast<const float *>(call->blocks[0].data)};
    TRY(launch(t, s, sum_clusters, divide_up(clusters * a->size, THREADS), THREADS, job));
    return stream_download(t, s, a->sums, sums, call->output_bytes);
}
