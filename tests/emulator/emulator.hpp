/* What the emulator's own files share. One piece of queued work runs at a time, whatever its
 * stream, so the state that such work touches needs no other lock. */
#pragma once

#include <functional>

#include "cuda_runtime.h"

#pragma GCC visibility push(hidden)
namespace emulator {
constexpr unsigned MOST_THREADS = 1024, LANES = 32;
constexpr size_t MOST_SHARED_BYTES = 227 << 10;
constexpr int JUNK = 0xcd;

struct range {
    uintptr_t start, size;
    bool holds(const void *address) const {
        return reinterpret_cast<uintptr_t>(address) - start < size;
    }
};

/* ---- device.cpp ---- */

struct kernel {
    any_function function;
    kernel_caller call;
    size_t argument_bytes;
    int most_dynamic_bytes;
};

/* The kernel's mistake is the test's failure: this prints it and ends the process. */
[[noreturn]] void reject(const char *mistake, const void *address = nullptr);
/* A line in the file that EMULATED_GPU_TRACE names. */
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* This module in memory: its code, its constants, and every kernel's shared variables. */
extern const range image;
/* What every call returns once a fault has ruined the context. */
cudaError_t lasting_error();

/* ---- streams.cpp ---- */

/* The work runs as late as it may: when something waits for it. */
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
/* The stream makes no progress for as long as the file exists. */
void hang(cudaStream_t stream, const char *path);
void wait_for_device();

/* ---- memory.cpp ---- */

/* Device memory is described in granules, since every allocation and piece starts at one. */
constexpr size_t GRANULE = 256;
struct granule {
    uint16_t valid_bytes : 15;
    uint16_t is_scratch : 1; /* kernels may write nothing else */
};
/* Scratch is allocated at start-up, and so lies in the first part. */
constexpr size_t SCRATCH_SPACE = size_t{4} << 30;
extern const range device_memory;
extern granule *const granules;

/* Address space that costs nothing until it is touched. */
void *reserve(size_t bytes);
/* Rejects bytes that are not all in one allocation, or one piece of scratch. */
void check_span(const void *start, size_t bytes);

/* ---- threads.cpp ---- */

/* The stacks and arguments of a kernel's threads. */
extern const range thread_memory;
void run_grid(const kernel &code, dim3 grid, dim3 threads, const void *arguments,
              size_t shared_bytes);

/* ---- accesses.cpp ---- */

/* Of device memory, by the threads of one launch. */
struct traffic {
    size_t loaded, stored;
};

/* What orders accesses. The scheduler reports each as it happens. */
void begin_launch(size_t dynamic_shared_bytes);
void begin_block();
void pass_block_barrier();
void pass_warp_barrier(unsigned warp);
void resume_thread(unsigned index);
traffic launch_traffic();
} // namespace emulator
#pragma GCC visibility pop
