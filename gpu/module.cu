/* The table of functions that the daemon loads. It uses the first visible device. */
#include <new>
#include <stdio.h>

#include "gpu/stream.cuh"

/* A pool's memory is freed without waiting for other streams. Some virtual GPUs have none. */
static bool has_pool;

/* cudaMalloc() is seen to round large allocations up to this; no document says so. */
constexpr size_t PAGE_BYTES = size_t{2} << 20;

static status open_device(task *t, device_description *out) {
    cudaDeviceProp properties;
    size_t total_bytes = 0;
    cudaError_t found = cudaGetDeviceProperties(&properties, 0);
    if (found != cudaSuccess) {
        return fail(t, STATUS_DEVICE_FAULT, "%sCUDA error %d: %s",
                    found == cudaErrorNoDevice ? "no GPU: " : "", static_cast<int>(found),
                    cudaGetErrorString(found));
    }
    snprintf(out->name, sizeof out->name, "%.120s", properties.name);
    if (properties.major * 10 + properties.minor < 75) {
        return fail(t, STATUS_DEVICE_FAULT, "%s has compute capability %d.%d; akin needs 7.5",
                    out->name, properties.major, properties.minor);
    }
    has_pool = properties.memoryPoolsSupported != 0;
    out->page_bytes = has_pool ? 0 : PAGE_BYTES;
    return cuda_status(t, cudaMemGetInfo(&out->free_bytes, &total_bytes));
}

static void destroy_stream(stream *s) {
    stream_close(s);
    delete s;
}

static status create_stream(task *t, stream **out) {
    stream *s = new (std::nothrow) stream();
    if (!s) {
        return fail_memory(t);
    }
    status opened = stream_open(t, s);
    if (opened != STATUS_OK) {
        destroy_stream(s);
        return opened;
    }
    *out = s;
    return STATUS_OK;
}

/* The thread's own queue holds nothing else, so the wait is short. After it, any stream may use
 * the memory. */
static status allocate(task *t, size_t bytes, void **out) {
    if (!has_pool) {
        return cuda_status(t, cudaMalloc(out, bytes));
    }
    TRY(cuda_status(t, cudaMallocAsync(out, bytes, cudaStreamPerThread)));
    return cuda_status(t, cudaStreamSynchronize(cudaStreamPerThread));
}

static void release(void *memory) {
    if (has_pool) {
        cudaFreeAsync(memory, cudaStreamPerThread);
        cudaStreamSynchronize(cudaStreamPerThread);
    } else {
        cudaFree(memory);
    }
}

/* Waits, because the next to read the copy may be another stream. */
static status upload(task *t, stream *s, void *to, const void *from, size_t bytes) {
    return stream_finish(t, s, stream_copy_in(t, s, to, from, bytes));
}

static status run(task *t, const kernel_call *call) {
#define GPU_KERNEL_ENTRY(NAME, name) gpu_##name,
    static kernel *const kernels[] = {OPERATIONS(GPU_KERNEL_ENTRY)};
    return stream_finish(t, call->stream, kernels[call->op](t, call));
}

extern "C" __attribute__((visibility("default"))) const backend *akin_backend(void) {
    static const backend table = {AKIN_VERSION,  OP_COUNT,       open_device,
                                  create_stream, destroy_stream, allocate,
                                  release,       upload,         run};
    return &table;
}
