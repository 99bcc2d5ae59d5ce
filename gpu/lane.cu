/* Lanes: streams with their scratch memory, and copies through pinned staging. */
#include "gpu/lane.cuh"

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

status lane_open(task *t, lane *l) {
    int multiprocessors = 0;
    TRY(cuda_status(t,
                    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0)));
    l->multiprocessors = static_cast<unsigned>(multiprocessors);
    TRY(cuda_status(t, cudaStreamCreateWithFlags(&l->stream, cudaStreamNonBlocking)));
    TRY(cuda_status(t, cudaMalloc(reinterpret_cast<void **>(&l->scratch), SCRATCH_BYTES)));
    TRY(cuda_status(t, cudaMallocHost(reinterpret_cast<void **>(&l->staging), STAGING_BYTES)));
    TRY(cublas_status(t, cublasCreate(&l->blas)));
    TRY(cublas_status(t, cublasSetStream(l->blas, l->stream)));
    /* The default keeps float32 products in float32: TF32 is used only when asked for. */
    return cublas_status(t, cublasSetMathMode(l->blas, CUBLAS_DEFAULT_MATH));
}

void lane_close(lane *l) {
    if (l->blas) {
        cublasDestroy(l->blas);
    }
    cudaFreeHost(l->staging);
    cudaFree(l->scratch);
    if (l->stream) {
        cudaStreamDestroy(l->stream);
    }
}

status lane_wait(task *t, lane *l) {
    l->staging_used = 0;
    return cuda_status(t, cudaStreamSynchronize(l->stream));
}

size_t lane_room(const lane *l) {
    return SCRATCH_BYTES - l->scratch_used;
}

status lane_take(task *t, lane *l, size_t bytes, void **out) {
    if (bytes > lane_room(l)) {
        return fail(t, STATUS_DEVICE_FULL, "the call needs %zu bytes of GPU scratch; %zu are left",
                    bytes, lane_room(l));
    }
    *out = l->scratch + l->scratch_used;
    l->scratch_used += round_up(bytes, ALIGNMENT);
    return STATUS_OK;
}

/* Staging is reused only after a wait, so queued copies never see it change. */
static status take_staging(task *t, lane *l, size_t bytes, char **out) {
    if (bytes > STAGING_BYTES - l->staging_used) {
        TRY(lane_wait(t, l));
    }
    *out = l->staging + l->staging_used;
    l->staging_used += round_up(bytes, ALIGNMENT);
    return STATUS_OK;
}

status lane_copy_in(task *t, lane *l, void *to, const void *from, size_t bytes) {
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        size_t piece = min_size(bytes - done, STAGING_BYTES);
        char *staged = nullptr;
        TRY(take_staging(t, l, piece, &staged));
        memcpy(staged, static_cast<const char *>(from) + done, piece);
        TRY(cuda_status(t, cudaMemcpyAsync(static_cast<char *>(to) + done, staged, piece,
                                           cudaMemcpyHostToDevice, l->stream)));
    }
    return STATUS_OK;
}

status lane_download(task *t, lane *l, void *to, const void *from, size_t bytes) {
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        size_t piece = min_size(bytes - done, STAGING_BYTES);
        char *staged = nullptr;
        TRY(take_staging(t, l, piece, &staged));
        TRY(cuda_status(t, cudaMemcpyAsync(staged, static_cast<const char *>(from) + done, piece,
                                           cudaMemcpyDeviceToHost, l->stream)));
        TRY(lane_wait(t, l));
        memcpy(static_cast<char *>(to) + done, staged, piece);
    }
    return STATUS_OK;
}

status lane_fill(task *t, lane *l, void *to, int byte, size_t bytes) {
    return bytes == 0 ? STATUS_OK : cuda_status(t, cudaMemsetAsync(to, byte, bytes, l->stream));
}
