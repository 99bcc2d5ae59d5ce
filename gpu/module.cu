/* The table of functions that the daemon loads. It uses the first visible device. */
#include <new>
#include <stdio.h>

#include "gpu/lane.cuh"

static status open_device(task *t, device_description *out) {
    cudaDeviceProp properties;
    size_t total_bytes = 0;
    TRY(cuda_status(t, cudaGetDeviceProperties(&properties, 0)));
    snprintf(out->name, sizeof out->name, "%.120s", properties.name);
    if (properties.major * 10 + properties.minor < 75) {
        return fail(t, STATUS_DEVICE_FAULT, "%s has compute capability %d.%d; akin needs 7.5",
                    out->name, properties.major, properties.minor);
    }
    return cuda_status(t, cudaMemGetInfo(&out->free_bytes, &total_bytes));
}

static void destroy_lane(lane *l) {
    lane_close(l);
    delete l;
}

static status create_lane(task *t, lane **out) {
    lane *l = new (std::nothrow) lane();
    if (!l) {
        return fail_memory(t);
    }
    status opened = lane_open(t, l);
    if (opened != STATUS_OK) {
        destroy_lane(l);
        return opened;
    }
    *out = l;
    return STATUS_OK;
}

static status allocate(task *t, size_t bytes, void **out) {
    return cuda_status(t, cudaMalloc(out, bytes));
}

static void release(void *memory) {
    cudaFree(memory);
}

/* Waits, because the next to read the copy may be another lane. */
static status upload(task *t, lane *l, void *to, const void *from, size_t bytes) {
    TRY(lane_copy_in(t, l, to, from, bytes));
    return lane_wait(t, l);
}

static status run(task *t, const kernel_call *call) {
#define GPU_KERNEL_ENTRY(NAME, name) gpu_##name,
    static kernel *const kernels[] = {OPERATIONS(GPU_KERNEL_ENTRY)};
    call->lane->scratch_used = 0;
    status launched = kernels[call->op](t, call);
    TRY(lane_wait(t, call->lane));
    return launched;
}

extern "C" __attribute__((visibility("default"))) const backend *akin_backend(void) {
    static const backend table = {AKIN_VERSION, OP_COUNT, open_device, create_lane, destroy_lane,
                                  allocate,     release,  upload,      run};
    return &table;
}
