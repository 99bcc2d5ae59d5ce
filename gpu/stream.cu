/* Streams with their scratch memory, and copies through pinned staging. */
#include "gpu/stream.cuh"

constexpr size_t SCRATCH_BYTES = size_t{256} << 20;
constexpr size_t STAGING_BYTES = size_t{16} << 20;
constexpr size_t ALIGNMENT = 256;

status cuda_status(task *t, cudaError_t error) {
    if (error == cudaSuccess) {
        return STATUS_OK;
    }
    /* Clears the errors that pass. Those that last until the process ends come back. */
    cudaGetLastError();
    bool passes = error == cudaErrorMemoryAllocation || error == cudaErrorInvalidConfiguration ||
                  error == cudaErrorLaunchOutOfResources;
    return fail(t, passes ? STATUS_DEVICE_FULL : STATUS_DEVICE_FAULT, "CUDA error %d: %s",
                static_cast<int>(error), cudaGetErrorString(error));
}

status cublas_status(task *t, cublasStatus_t error) {
    if (error == CUBLAS_STATUS_SUCCESS) {
        return STATUS_OK;
    }
    bool passes = error == CUBLAS_STATUS_ALLOC_FAILED || error == CUBLAS_STATUS_NOT_SUPPORTED;
    return fail(t, passes ? STATUS_DEVICE_FULL : STATUS_DEVICE_FAULT, "cuBLAS error %d: %s",
                static_cast<int>(error), cublasGetStatusString(error));
}

status stream_open(task *t, stream *s) {
    int multiprocessors = 0;
    TRY(cuda_status(t,
                    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0)));
    s->multiprocessors = static_cast<unsigned>(multiprocessors);
    TRY(cuda_status(t, cudaStreamCreateWithFlags(&s->queue, cudaStreamNonBlocking)));
    TRY(cuda_status(t, cudaMalloc(reinterpret_cast<void **>(&s->scratch), SCRATCH_BYTES)));
    TRY(cuda_status(t, cudaMallocHost(reinterpret_cast<void **>(&s->staging), STAGING_BYTES)));
    TRY(cublas_status(t, cublasCreate(&s->blas)));
    TRY(cublas_status(t, cublasSetStream(s->blas, s->queue)));
    /* The default keeps float32 products in float32: TF32 is used only when asked for. */
    return cublas_status(t, cublasSetMathMode(s->blas, CUBLAS_DEFAULT_MATH));
}

void stream_close(stream *s) {
    if (s->blas) {
        cublasDestroy(s->blas);
    }
    cudaFreeHost(s->staging);
    cudaFree(s->scratch);
    if (s->queue) {
        cudaStreamDestroy(s->queue);
    }
}

status stream_wait(task *t, stream *s) {
    s->staging_used = 0;
    return cuda_status(t, cudaStreamSynchronize(s->queue));
}

size_t stream_room(const stream *s) {
    return SCRATCH_BYTES - s->scratch_used;
}

status stream_take(task *t, stream *s, size_t bytes, void **out) {
    if (bytes > stream_room(s)) {
        return fail(t, STATUS_DEVICE_FULL, "the call needs %zu bytes of GPU scratch; %zu are left",
                    bytes, stream_room(s));
    }
    *out = s->scratch + s->scratch_used;
    s->scratch_used += round_up(bytes, ALIGNMENT);
    return STATUS_OK;
}

/* Staging is reused only after a wait, so queued copies never see it change. */
static status take_staging(task *t, stream *s, size_t bytes, char **out) {
    if (bytes > STAGING_BYTES - s->staging_used) {
        TRY(stream_wait(t, s));
    }
    *out = s->staging + s->staging_used;
    s->staging_used += round_up(bytes, ALIGNMENT);
    return STATUS_OK;
}

status stream_copy_in(task *t, stream *s, void *to, const void *from, size_t bytes) {
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        size_t piece = min_size(bytes - done, STAGING_BYTES);
        char *staged = nullptr;
        TRY(take_staging(t, s, piece, &staged));
        memcpy(staged, static_cast<const char *>(from) + done, piece);
        TRY(cuda_status(t, cudaMemcpyAsync(static_cast<char *>(to) + done, staged, piece,
                                           cudaMemcpyHostToDevice, s->queue)));
    }
    return STATUS_OK;
}

status stream_download(task *t, stream *s, void *to, const void *from, size_t bytes) {
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        size_t piece = min_size(bytes - done, STAGING_BYTES);
        char *staged = nullptr;
        TRY(take_staging(t, s, piece, &staged));
        TRY(cuda_status(t, cudaMemcpyAsync(staged, static_cast<const char *>(from) + done, piece,
                                           cudaMemcpyDeviceToHost, s->queue)));
        TRY(stream_wait(t, s));
        memcpy(static_cast<char *>(to) + done, staged, piece);
    }
    return STATUS_OK;
}

status stream_fill(task *t, stream *s, void *to, int byte, size_t bytes) {
    return bytes == 0 ? STATUS_OK : cuda_status(t, cudaMemsetAsync(to, byte, bytes, s->queue));
}
