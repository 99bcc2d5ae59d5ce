/* What a kernel's launcher works with. A stream's scratch is fixed in size and empty at the start
 * of each call, so launchers work in tiles and a query allocates nothing. Work runs in order. */
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "core/compute/backend.h"

#define GPU_KERNEL_DECLARATION(NAME, name) kernel gpu_##name;
OPERATIONS(GPU_KERNEL_DECLARATION)

constexpr unsigned WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffU;

/* Downloads of this much in all can be under way while the launcher goes on. */
constexpr size_t DOWNLOAD_SLOTS = 4;
constexpr size_t DOWNLOAD_SLOT_BYTES = size_t{8} << 20;

/* Row i of a download belongs at row order[i] of `to`. Without an order it is one row. */
struct download_target {
    void *to;
    size_t row_bytes;
    const uint32_t *order;
};

struct download_slot {
    char *on_device, *pinned;
    cudaEvent_t arrived;
    bool overlaps;          /* on the copy queue; else in order, and with no event */
    download_target target; /* `to` is null when the slot is free */
    size_t first_byte, bytes;
};

struct stream {
    unsigned multiprocessors;
    unsigned capability; /* 75 for compute capability 7.5 */
    size_t shared_bytes; /* the most that a block can have, static and dynamic together */
    size_t scratch_used; /* a loop frees each round's scratch by putting this back */

    /* The rest is for stream.cu alone. */
    cudaStream_t queue, copy_queue;
    cudaEvent_t reached;
    bool has_work; /* queued since the last wait */
    cublasHandle_t blas;
    char *scratch;
    char *staging; /* pinned */
    size_t staging_used;
    struct {
        char *to, *staged;
        size_t bytes;
    } unsent; /* uploads that the next one may still join */
    download_slot slots[DOWNLOAD_SLOTS];
    size_t next_slot;
};

/* STATUS_DEVICE_FAULT only for an error that lasts until the process ends. */
status cuda_status(task *t, cudaError_t error);
status cublas_status(task *t, cublasStatus_t error);

/* On a zeroed stream. Close it even if opening fails. */
status stream_open(task *t, stream *s);
void stream_close(stream *s);
/* Waits for everything queued, downloads included. */
status stream_wait(task *t, stream *s);
/* Ends a call that gave `outcome`, and leaves the stream idle and its scratch empty. */
status stream_finish(task *t, stream *s, status outcome);

/* Bytes of scratch left. It allows for the padding of a hundred pieces. */
size_t stream_room(const stream *s);
/* STATUS_DEVICE_FULL, and so the CPU, if it does not fit. The contents are undefined. */
status stream_take(task *t, stream *s, size_t bytes, void **out);
status stream_fill(task *t, stream *s, void *to, int byte, size_t bytes);

/* In these two, `from` may be reused at once. */
status stream_copy_in(task *t, stream *s, void *to, const void *from, size_t bytes);
status stream_take_copy(task *t, stream *s, const void *from, size_t bytes, void **out);

/* Work queued later overlaps the copy, and may overwrite `from`. `to` is filled by the next wait,
 * or when the call succeeds, and must last until then. */
status stream_start_download(task *t, stream *s, void *to, const void *from, size_t bytes);
/* The same for rows that go to scattered places. The order must last as long as `to`. */
status stream_start_scatter(task *t, stream *s, download_target target, const void *from,
                            size_t rows);
/* stream_start_download(), then waits for everything queued. */
status stream_download(task *t, stream *s, void *to, const void *from, size_t bytes);

/* Ask again before each product. TF32 is off. */
status stream_blas(task *t, stream *s, cublasHandle_t *out);
status stream_launch(task *t, stream *s, const void *function, dim3 grid, dim3 threads,
                     void *arguments, size_t shared_bytes);

template <typename T> status stream_scratch(task *t, stream *s, size_t count, T **out) {
    void *memory = nullptr;
    TRY(stream_take(t, s, multiply_sizes(count, sizeof(T)), &memory));
    *out = static_cast<T *>(memory);
    return STATUS_OK;
}

/* A copy of host values in scratch. Uploads in a row travel as one copy, if no work is queued
 * and little scratch is taken between them. */
template <typename T>
status stream_upload(task *t, stream *s, const T *values, size_t count, T **out) {
    void *memory = nullptr;
    TRY(stream_take_copy(t, s, values, multiply_sizes(count, sizeof(T)), &memory));
    *out = static_cast<T *>(memory);
    return STATUS_OK;
}

#ifdef __CUDACC__
/* The block's dynamic shared memory: as many bytes as launch() was given, aligned to 16. */
template <typename T> __device__ T *dynamic_shared() {
    extern __shared__ __align__(16) char dynamic_shared_bytes[];
    return reinterpret_cast<T *>(dynamic_shared_bytes);
}

template <typename Arguments> const void *kernel_handle(void (*function)(Arguments)) {
    return reinterpret_cast<const void *>(function);
}

/* The emulator holds kernels to the bounds of each piece. */
inline void note_scratch(cudaStream_t, void *, size_t) {}
#endif

/* Kernels take one struct. Launching through here, not <<< >>>, checks every launch and lets the
 * tests compile the same source for the CPU. */
template <typename Arguments>
status launch(task *t, stream *s, void (*function)(Arguments), dim3 grid, dim3 threads,
              Arguments arguments, size_t shared_bytes = 0) {
    return stream_launch(t, s, kernel_handle(function), grid, threads, &arguments, shared_bytes);
}
