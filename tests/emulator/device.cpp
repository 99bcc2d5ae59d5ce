/* The card: its description, its errors, its kernels and their launches, and the trace. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <atomic>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "emulator.hpp"

using namespace emulator;

/* The linker's marks. `__global__` lists a function among the patchable entries. */
#pragma GCC visibility push(hidden)
extern "C" const char __ehdr_start[], _end[];
extern "C" const char *const __start___patchable_function_entries[];
extern "C" const char *const __stop___patchable_function_entries[];
#pragma GCC visibility pop

const range emulator::image = {reinterpret_cast<uintptr_t>(__ehdr_start),
                               static_cast<uintptr_t>(&_end[0] - &__ehdr_start[0])};

namespace {
std::atomic<cudaError_t> ruined_by;
std::mutex lock;
const kernel *running_kernel;

/* As `nm` prints it. */
size_t symbol_of(const void *function) {
    return reinterpret_cast<uintptr_t>(function) - image.start;
}

size_t symbol_of(const kernel *code) {
    return code ? symbol_of(reinterpret_cast<const void *>(code->function)) : 0;
}

cudaDeviceProp description() {
    const char *wanted = getenv("EMULATED_GPU_CAPABILITY");
    if (wanted && strcmp(wanted, "75") == 0) {
        return {"CUDA emulated on the CPU", 7, 5, 3, 0, 64 << 10};
    }
    return {"CUDA emulated on the CPU", 9, 0, 3, 1, MOST_SHARED_BYTES};
}

/* The word in the file of orders strikes the next launch, and is then struck out. */
cudaError_t obey_orders(cudaStream_t stream) {
    static const char *const path = getenv("EMULATED_GPU_ORDERS");
    std::lock_guard<std::mutex> held(lock);
    std::string order;
    if (!path || !(std::ifstream(path) >> order)) {
        return cudaSuccess;
    }
    std::ofstream{path};
    if (order == "hang") {
        hang(stream, path);
    } else if (order == "fault") {
        enqueue(stream, [] { ruined_by = cudaErrorIllegalAddress; });
    }
    return order == "refuse" ? cudaErrorInvalidValue : cudaSuccess;
}

FILE *open_trace() {
    const char *path = getenv("EMULATED_GPU_TRACE");
    FILE *file = path ? fopen(path, "a") : nullptr;
    for (auto *entry = __start___patchable_function_entries;
         file && entry < __stop___patchable_function_entries; entry++) {
        fprintf(file, "kernel %zu\n", symbol_of(*entry));
    }
    return file;
}
} // namespace

void emulator::reject(const char *mistake, const void *address) {
    fprintf(stderr, "emulated GPU: %s (%p), in thread %u of block %u, %u.\n", mistake, address,
            threadIdx.x, blockIdx.x, blockIdx.y);
    fprintf(stderr, "To name the kernel: addr2line -Cfe emulated-gpu.so %#zx\n",
            symbol_of(running_kernel));
    abort();
}

void emulator::trace(const char *format, ...) {
    static FILE *const file = open_trace();
    if (file) {
        char line[200];
        va_list values;
        va_start(values, format);
        vsnprintf(line, sizeof line, format, values);
        va_end(values);
        fprintf(file, "%s\n", line);
        fflush(file);
    }
}

cudaError_t emulator::lasting_error() {
    return ruined_by;
}

cudaError_t cudaGetLastError() {
    return ruined_by;
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    default: return "invalid argument";
    }
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    *properties = description();
    return lasting_error();
}

const void *emulator::register_kernel(any_function function, kernel_caller call, size_t bytes) {
    static std::map<any_function, kernel> kernels;
    std::lock_guard<std::mutex> held(lock);
    return &kernels.try_emplace(function, kernel{function, call, bytes, 48 << 10}).first->second;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *handle) {
    *attributes = {0, static_cast<const kernel *>(handle)->most_dynamic_bytes};
    return lasting_error();
}

cudaError_t cudaFuncSetAttribute(const void *handle, cudaFuncAttribute, int bytes) {
    if (size_t(bytes) > description().sharedMemPerBlockOptin) {
        return cudaErrorInvalidValue;
    }
    static_cast<kernel *>(const_cast<void *>(handle))->most_dynamic_bytes = bytes;
    return lasting_error();
}

cudaError_t cudaLaunchKernel(const void *handle, dim3 grid, dim3 threads, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    const auto *code = static_cast<const kernel *>(handle);
    unsigned count = threads.x * threads.y * threads.z;
    if (count == 0 || count > MOST_THREADS || grid.x > INT32_MAX || max(grid.y, grid.z) > 65535U ||
        shared_bytes > size_t(code->most_dynamic_bytes)) {
        return cudaErrorInvalidConfiguration;
    }
    if (cudaError_t refusal = obey_orders(stream)) {
        return refusal;
    }
    const char *first = static_cast<const char *>(arguments[0]);
    return enqueue(stream, [=, copy = std::vector<char>(first, first + code->argument_bytes)] {
        running_kernel = code;
        run_grid(*code, grid, threads, copy.data(), shared_bytes);
        running_kernel = nullptr;
        trace("launch %zu %zu %zu", symbol_of(code), launch_traffic().loaded,
              launch_traffic().stored);
    });
}
