/* What the emulator's own files share. */
#pragma once

#include "cuda_runtime.h"

namespace emulator {
/* The kernel's mistake is the test's failure: this prints it and ends the process. */
[[noreturn]] void reject(const char *mistake, const void *address = nullptr);

constexpr size_t MOST_SHARED_BYTES = 227 << 10;

struct kernel {
    any_function function;
    kernel_caller call;
    size_t argument_bytes;
    int most_dynamic_bytes;
};

void run_grid(const kernel &code, dim3 grid, dim3 threads, const void *arguments,
              size_t shared_bytes);

bool is_device_memory(const void *address);
bool in_kernel();
/* A running kernel's stacks and arguments. */
bool is_thread_memory(const void *address);
} // namespace emulator
