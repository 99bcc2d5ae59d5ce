/* What the emulator's own files share. */
#pragma once

#include "cuda_runtime.h"

namespace emulator {
/* The kernel's mistake is the test's failure: this prints it and ends the process. */
[[noreturn]] void reject(const char *mistake, const void *address = nullptr);

bool is_device_memory(const void *address);
bool in_kernel();
/* A running kernel's stacks and arguments. */
bool is_thread_memory(const void *address);
} // namespace emulator
