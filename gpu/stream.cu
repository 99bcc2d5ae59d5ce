/* Streams with their scratch memory, and copies through pinned staging. */
#include "gpu/stream.cuh"

#include <chrono>

constexpr size_t SCRATCH_BYTES = size_t{256} << 20;
constexpr size_t STAGING_BYTES = size_t{16} << 20;
constexpr size_t ALIGNMENT = 256;
/* Pieces of scratch do not touch, so that the emulator can tell an overrun from the next piece. */
constexpr size_t RED_ZONE_BYTES = 256;
constexpr size_t PADDING_BYTES = 100 * (ALIGNMENT + RED_ZONE_BYTES);
/* Sending this much for nothing takes less time than starting another copy. */
constexpr size_t MOST_BRIDGED_BYTES = 32 << 10;
/* A smaller download is over before a second queue could have started it. */
constexpr size_t LEAST_OVERLAPPED_BYTES = 256 << 10;
/* Waking takes tens of microseconds, which matters only to a call shorter than this. */
constexpr std::chrono::microseconds LONGEST_SPIN{1000};

/* An error that has ruined the context comes back from every later call, even on an idle queue. */
static status passing_or_lasting(status passing) {
    cudaGetLastError();
    return cudaStreamSynchronize(cudaStreamPerThread) == cudaSuccess ? passing
                                                                     : STATUS_DEVICE_FAULT;
}

status cuda_status(task *t, cudaError_t error) {
    if (error == cudaSuccess) {
        return STATUS_OK;
    }
    status passing = error == cudaErrorMemoryAllocation ? STATUS_DEVICE_FULL : STATUS_BUSY;
    return fail(t, passing_or_lasting(passing), "CUDA error %d: %s", static_cast<int>(error),
                cudaGetErrorString(error));
}

status cublas_status(task *t, cublasStatus_t error) {
    if (error == CUBLAS_STATUS_SUCCESS) {
        return STATUS_OK;
    }
    status passing = error == CUBLAS_STATUS_ALLOC_FAILED ? STATUS_DEVICE_FULL : STATUS_BUSY;
    return fail(t, passing_or_lasting(passing), "cuBLAS error %d: %s", static_cast<int>(error),
                cublasGetStatusString(error));
}

static status create_event(task *t, cudaEvent_t *out) {
    return cuda_status(
        t, cudaEventCreateWithFlags(out, cudaEventBlockingSync | cudaEventDisableTiming));
}

status stream_open(task *t, stream *s) {
    cudaDeviceProp card;
    TRY(cuda_status(t, cudaGetDeviceProperties(&card, 0)));
    s->multiprocessors = static_cast<unsigned>(card.multiProcessorCount);
    s->capability = static_cast<unsigned>(card.major * 10 + card.minor);
    s->shared_bytes = card.sharedMemPerBlockOptin;
    TRY(cuda_status(t, cudaStreamCreateWithFlags(&s->queue, cudaStreamNonBlocking)));
    TRY(cuda_status(t, cudaStreamCreateWithFlags(&s->copy_queue, cudaStreamNonBlocking)));
    TRY(create_event(t, &s->reached));
    TRY(cuda_status(t, cudaMalloc(&s->scratch, SCRATCH_BYTES)));
    TRY(cuda_status(t, cudaMallocHost(&s->staging, STAGING_BYTES)));
    for (download_slot &slot : s->slots) {
        TRY(cuda_status(t, cudaMalloc(&slot.on_device, DOWNLOAD_SLOT_BYTES)));
        TRY(cuda_status(t, cudaMallocHost(&slot.pinned, DOWNLOAD_SLOT_BYTES)));
        TRY(create_event(t, &slot.arrived));
    }
    TRY(cublas_status(t, cublasCreate(&s->blas)));
    TRY(cublas_status(t, cublasSetStream(s->blas, s->queue)));
    /* The default keeps float32 products in float32: TF32 is used only when asked for. */
    return cublas_status(t, cublasSetMathMode(s->blas, CUBLAS_DEFAULT_MATH));
}

template <typename Handle, typename Result>
static void destroy_if_made(Result (*destroy)(Handle), Handle handle) {
    if (handle) {
        destroy(handle);
    }
}

void stream_close(stream *s) {
    destroy_if_made(cublasDestroy, s->blas);
    for (download_slot &slot : s->slots) {
        destroy_if_made(cudaEventDestroy, slot.arrived);
        cudaFreeHost(slot.pinned);
        cudaFree(slot.on_device);
    }
    cudaFreeHost(s->staging);
    cudaFree(s->scratch);
    destroy_if_made(cudaEventDestroy, s->reached);
    destroy_if_made(cudaStreamDestroy, s->copy_queue);
    destroy_if_made(cudaStreamDestroy, s->queue);
}

/* Spins for a short call, and sleeps through a long one, which leaves the core to other work. */
static status wait_for(task *t, cudaEvent_t event) {
    auto until = std::chrono::steady_clock::now() + LONGEST_SPIN;
    cudaError_t state = cudaEventQuery(event);
    while (state == cudaErrorNotReady && std::chrono::steady_clock::now() < until) {
        state = cudaEventQuery(event);
    }
    cudaGetLastError(); /* or a library might take "not ready" for a failure of its own */
    return cuda_status(t, state == cudaErrorNotReady ? cudaEventSynchronize(event) : state);
}

/* Comes before anything is queued. */
static status send_uploads(task *t, stream *s) {
    auto unsent = s->unsent;
    s->unsent = {};
    s->has_work = true;
    if (unsent.bytes == 0) {
        return STATUS_OK;
    }
    return cuda_status(t, cudaMemcpyAsync(unsent.to, unsent.staged, unsent.bytes,
                                          cudaMemcpyHostToDevice, s->queue));
}

static status wait_for_queue(task *t, stream *s) {
    if (!s->has_work) {
        return STATUS_OK;
    }
    TRY(send_uploads(t, s));
    TRY(cuda_status(t, cudaEventRecord(s->reached, s->queue)));
    TRY(wait_for(t, s->reached));
    s->has_work = false;
    s->staging_used = 0;
    return STATUS_OK;
}

static void copy_out(const download_slot *slot) {
    const download_target &target = slot->target;
    for (size_t done = 0, piece = 0; done < slot->bytes; done += piece) {
        size_t row = (slot->first_byte + done) / target.row_bytes;
        size_t offset = (slot->first_byte + done) % target.row_bytes;
        piece = min_size(slot->bytes - done, target.row_bytes - offset);
        size_t place = (target.order ? target.order[row] : row) * target.row_bytes + offset;
        memcpy(static_cast<char *>(target.to) + place, slot->pinned + done, piece);
    }
}

static status deliver(task *t, stream *s, download_slot *slot) {
    if (slot->target.to) {
        TRY(slot->overlaps ? wait_for(t, slot->arrived) : wait_for_queue(t, s));
        copy_out(slot);
        slot->target = {};
    }
    return STATUS_OK;
}

status stream_wait(task *t, stream *s) {
    for (size_t i = 0; i < DOWNLOAD_SLOTS; i++) {
        TRY(deliver(t, s, &s->slots[(s->next_slot + i) % DOWNLOAD_SLOTS]));
    }
    return wait_for_queue(t, s);
}

/* A launcher that failed has returned, so its downloads may have nowhere left to go. */
static status abandon(task *t, stream *s) {
    for (download_slot &slot : s->slots) {
        slot.target = {};
    }
    s->unsent = {};
    s->staging_used = 0;
    s->has_work = false;
    TRY(cuda_status(t, cudaStreamSynchronize(s->queue)));
    return cuda_status(t, cudaStreamSynchronize(s->copy_queue));
}

status stream_finish(task *t, stream *s, status outcome) {
    s->scratch_used = 0;
    if (outcome == STATUS_OK) {
        outcome = stream_wait(t, s);
    }
    if (outcome != STATUS_OK) {
        TRY(abandon(t, s));
    }
    return outcome;
}

size_t stream_room(const stream *s) {
    return SCRATCH_BYTES - min_size(s->scratch_used + PADDING_BYTES, SCRATCH_BYTES);
}

status stream_take(task *t, stream *s, size_t bytes, void **out) {
    size_t left = SCRATCH_BYTES - min_size(s->scratch_used + RED_ZONE_BYTES, SCRATCH_BYTES);
    if (bytes > left) {
        return fail(t, STATUS_DEVICE_FULL, "the call needs %zu bytes of GPU scratch; %zu are left",
                    bytes, left);
    }
    *out = s->scratch + s->scratch_used;
    s->scratch_used += round_up(bytes, ALIGNMENT) + RED_ZONE_BYTES;
    note_scratch(s->queue, *out, bytes);
    return STATUS_OK;
}

status stream_fill(task *t, stream *s, void *to, int byte, size_t bytes) {
    if (bytes == 0) {
        return STATUS_OK;
    }
    TRY(send_uploads(t, s));
    return cuda_status(t, cudaMemsetAsync(to, byte, bytes, s->queue));
}

/* Leaves the last piece unsent. Staging is reused only after a wait, so queued copies never see
 * it change; in quarters, one piece is on its way while the next is staged. */
static status stage(task *t, stream *s, char *to, const char *from, size_t bytes) {
    for (size_t done = 0; done < bytes; done += s->unsent.bytes) {
        size_t piece = min_size(bytes - done, STAGING_BYTES / 4);
        if (piece > STAGING_BYTES - s->staging_used) {
            TRY(wait_for_queue(t, s));
        }
        TRY(send_uploads(t, s));
        s->unsent = {to + done, s->staging + s->staging_used, piece};
        memcpy(s->unsent.staged, from + done, piece);
        s->staging_used += piece;
    }
    return STATUS_OK;
}

status stream_copy_in(task *t, stream *s, void *to, const void *from, size_t bytes) {
    TRY(stage(t, s, static_cast<char *>(to), static_cast<const char *>(from), bytes));
    return send_uploads(t, s);
}

/* Scratch between the unsent bytes and these was taken since, so it holds nothing yet. */
status stream_take_copy(task *t, stream *s, const void *from, size_t bytes, void **out) {
    TRY(stream_take(t, s, bytes, out));
    char *to = static_cast<char *>(*out);
    size_t gap = s->unsent.bytes > 0 ? to - (s->unsent.to + s->unsent.bytes) : SIZE_MAX;
    if (bytes == 0 || gap > MOST_BRIDGED_BYTES || gap + bytes > STAGING_BYTES - s->staging_used) {
        return stage(t, s, to, static_cast<const char *>(from), bytes);
    }
    memcpy(s->staging + s->staging_used + gap, from, bytes);
    s->unsent.bytes += gap + bytes;
    s->staging_used += gap + bytes;
    return STATUS_OK;
}

/* A copy within the device is quick, and frees `from` for the work that follows. */
static status start_overlapped(task *t, stream *s, download_slot *slot, const char *from) {
    TRY(cuda_status(t, cudaMemcpyAsync(slot->on_device, from, slot->bytes, cudaMemcpyDeviceToDevice,
                                       s->queue)));
    TRY(cuda_status(t, cudaEventRecord(s->reached, s->queue)));
    TRY(cuda_status(t, cudaStreamWaitEvent(s->copy_queue, s->reached, 0)));
    TRY(cuda_status(t, cudaMemcpyAsync(slot->pinned, slot->on_device, slot->bytes,
                                       cudaMemcpyDeviceToHost, s->copy_queue)));
    return cuda_status(t, cudaEventRecord(slot->arrived, s->copy_queue));
}

status stream_start_scatter(task *t, stream *s, download_target target, const void *from,
                            size_t rows) {
    size_t bytes = rows * target.row_bytes;
    for (size_t done = 0; done < bytes; done += DOWNLOAD_SLOT_BYTES) {
        download_slot *slot = &s->slots[s->next_slot++ % DOWNLOAD_SLOTS];
        const char *piece = static_cast<const char *>(from) + done;
        TRY(deliver(t, s, slot));
        TRY(send_uploads(t, s));
        slot->target = target;
        slot->first_byte = done;
        slot->bytes = min_size(bytes - done, DOWNLOAD_SLOT_BYTES);
        slot->overlaps = bytes >= LEAST_OVERLAPPED_BYTES;
        TRY(slot->overlaps ? start_overlapped(t, s, slot, piece)
                           : cuda_status(t, cudaMemcpyAsync(slot->pinned, piece, slot->bytes,
                                                            cudaMemcpyDeviceToHost, s->queue)));
    }
    return STATUS_OK;
}

status stream_start_download(task *t, stream *s, void *to, const void *from, size_t bytes) {
    return stream_start_scatter(t, s, {to, bytes, nullptr}, from, 1);
}

status stream_download(task *t, stream *s, void *to, const void *from, size_t bytes) {
    TRY(stream_start_download(t, s, to, from, bytes));
    return stream_wait(t, s);
}

status stream_blas(task *t, stream *s, cublasHandle_t *out) {
    *out = s->blas;
    return send_uploads(t, s);
}

/* Past 48 KB a kernel must ask. It asks for all there is, since streams share the setting. */
static status allow_shared_memory(task *t, const stream *s, const void *function) {
    cudaFuncAttributes attributes;
    TRY(cuda_status(t, cudaFuncGetAttributes(&attributes, function)));
    int most = static_cast<int>(s->shared_bytes - attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes == most) {
        return STATUS_OK;
    }
    return cuda_status(
        t, cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
}

status stream_launch(task *t, stream *s, const void *function, dim3 grid, dim3 threads,
                     void *arguments, size_t shared_bytes) {
    if (grid.x == 0 || grid.y == 0 || grid.z == 0) {
        return STATUS_OK;
    }
    TRY(send_uploads(t, s));
    if (shared_bytes > 0) {
        TRY(allow_shared_memory(t, s, function));
    }
    return cuda_status(
        t, cudaLaunchKernel(function, grid, threads, &arguments, shared_bytes, s->queue));
}
