/* A cloud's sum of kernels: a warp for each target, leaving out the tiles that cannot matter. */
#include "gpu/density/terms.cuh"

namespace {

constexpr unsigned BLOCK_TARGETS = 4;

struct sum_round {
    cloud_view cloud;
    double margin;
    const double *targets;
    size_t count;
    double *out;
};

__global__ void sum_kernels(sum_round r) {
    size_t index = static_cast<size_t>(blockIdx.x) * BLOCK_TARGETS + threadIdx.x / WARP;
    if (index >= r.count) {
        return;
    }
    unsigned thread = threadIdx.x % WARP;
    const double *target = r.targets + index * r.cloud.axes;

    /* Any one term is a lower bound on the sum. */
    double known = -INFINITY;
    for (size_t tile = thread; tile < r.cloud.tiles; tile += WARP) {
        if (tile_bound(r.cloud, tile, target) > known) {
            known = fmax(known, sample_exponent(r.cloud, tile * TILE_SAMPLES, target));
        }
    }
    double least = warp_highest(known) - r.margin;

    running_sum sum;
    for (size_t first = 0; first < r.cloud.tiles; first += WARP) {
        size_t own = first + thread;
        bool matters = own < r.cloud.tiles && tile_bound(r.cloud, own, target) >= least;
        for (unsigned live = __ballot_sync(WHOLE_WARP, matters); live != 0; live &= live - 1) {
            size_t tile = first + __ffs(static_cast<int>(live)) - 1;
            sum.add(sample_exponent(r.cloud, tile * TILE_SAMPLES + thread, target));
        }
    }
    double total = sum.merge_warp();
    if (thread == 0) {
        r.out[index] = total;
    }
}

} // namespace

status gpu_kernel_sum(task *t, const kernel_call *call) {
    const kernel_sum_arguments &arguments = *call->kernel_sum;
    stream *s = call->stream;
    cloud_view cloud = cloud_view_of(arguments.shape, call->blocks[0].data);
    sum_round r = {};
    r.cloud = cloud_view_axes(cloud, 0, arguments.axes);
    r.margin = negligible_below(cloud.tiles, KERNEL_SUM_BITS);
    size_t most = divide_up(stream_room(s) / 2, (arguments.axes + 1) * sizeof(double));
    size_t mark = s->scratch_used;
    for (size_t first = 0; first < arguments.target_count; first += most) {
        TRY(task_check(t));
        s->scratch_used = mark;
        r.count = min_size(most, arguments.target_count - first);
        double *targets = nullptr;
        TRY(stream_upload(t, s, arguments.targets + first * arguments.axes,
                          r.count * arguments.axes, &targets));
        r.targets = targets;
        TRY(stream_scratch(t, s, r.count, &r.out));
        TRY(launch(t, s, sum_kernels, dim3(divide_up(r.count, BLOCK_TARGETS)),
                   dim3(BLOCK_TARGETS * WARP), r));
        TRY(stream_download(t, s, static_cast<double *>(call->output) + first, r.out,
                            r.count * sizeof(double)));
    }
    return STATUS_OK;
}
