/* Device memory, and the check that kernels touch only it and launchers never do. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <map>
#include <mutex>

#include "emulator.hpp"

namespace {
/* Addresses are never reused, so a use after free faults. */
constexpr size_t ADDRESS_SPACE = size_t{1} << 40, PAGE = 4096, ALIGNMENT = 256;
constexpr size_t POISONED_BYTES = 4 << 20, REPORTED_BYTES = size_t{8} << 30;

char *const arena = static_cast<char *>(
    mmap(nullptr, ADDRESS_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
std::mutex lock;
size_t arena_used = PAGE;
std::map<void *, size_t> sizes;

size_t round_up(size_t value, size_t step) {
    return (value + step - 1) / step * step;
}

struct range {
    uintptr_t start, size;
    bool holds(const void *address) const {
        return reinterpret_cast<uintptr_t>(address) - start < size;
    }
};

/* This module's constants, and its thread-local storage, where shared memory is. */
__thread range constants, shared;

int find_own_segments(dl_phdr_info *module, size_t, void *) {
    range image = {module->dlpi_addr, 0},
          storage = {reinterpret_cast<uintptr_t>(module->dlpi_tls_data), 0};
    for (const auto *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        if (part->p_type == PT_LOAD) {
            image.size = part->p_vaddr + part->p_memsz;
        } else if (part->p_type == PT_TLS) {
            storage.size = part->p_memsz;
        }
    }
    if (image.holds(&arena_used)) {
        constants = image;
        shared = storage;
    }
    return 0;
}

void check_access(const void *address) {
    bool on_device = emulator::is_device_memory(address);
    if (!emulator::in_kernel()) {
        if (on_device) {
            emulator::reject("host code touched device memory", address);
        }
        return;
    }
    if (on_device || emulator::is_thread_memory(address) || shared.holds(address)) {
        return;
    }
    if (constants.size == 0) {
        dl_iterate_phdr(find_own_segments, nullptr);
    }
    if (!constants.holds(address) && !shared.holds(address)) {
        emulator::reject("a kernel touched host memory", address);
    }
}
} // namespace

void emulator::reject(const char *mistake, const void *address) {
    fprintf(stderr, "emulated GPU: %s (%p)\n", mistake, address);
    abort();
}

bool emulator::is_device_memory(const void *address) {
    return range{reinterpret_cast<uintptr_t>(arena), ADDRESS_SPACE}.holds(address);
}

/* GCC's kernel-address instrumentation calls these before each access in gpu/. */
#define ACCESS_HOOKS(size)                                                                         \
    extern "C" void __asan_load##size##_noabort(const void *address) {                             \
        check_access(address);                                                                     \
    }                                                                                              \
    extern "C" void __asan_store##size##_noabort(const void *address) {                            \
        check_access(address);                                                                     \
    }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
ACCESS_HOOKS(N)
extern "C" void __asan_handle_no_return() {}
extern "C" void __asan_before_dynamic_init(const char *) {}
extern "C" void __asan_after_dynamic_init() {}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *free_bytes = *total_bytes = REPORTED_BYTES;
    return cudaSuccess;
}

/* Ends at an inaccessible page, and starts full of junk. */
cudaError_t cudaMalloc(void **memory, size_t bytes) {
    std::lock_guard<std::mutex> held(lock);
    size_t mapped = round_up(bytes, PAGE);
    if (arena == MAP_FAILED || mapped + PAGE > ADDRESS_SPACE - arena_used ||
        mprotect(arena + arena_used, mapped, PROT_READ | PROT_WRITE) != 0) {
        return cudaErrorMemoryAllocation;
    }
    *memory = arena + arena_used + mapped - round_up(bytes, ALIGNMENT);
    arena_used += mapped + PAGE;
    sizes[*memory] = mapped;
    memset(*memory, 0xcd, min(bytes, POISONED_BYTES));
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory) {
    std::lock_guard<std::mutex> held(lock);
    if (memory) {
        char *first_page = arena + (static_cast<char *>(memory) - arena) / PAGE * PAGE;
        madvise(first_page, sizes.at(memory), MADV_DONTNEED);
        mprotect(first_page, sizes.at(memory), PROT_NONE);
        sizes.erase(memory);
    }
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes) {
    *memory = malloc(bytes);
    return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *memory) {
    free(memory);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
    if (emulator::is_device_memory(to) != (kind != cudaMemcpyDeviceToHost) ||
        emulator::is_device_memory(from) != (kind != cudaMemcpyHostToDevice)) {
        emulator::reject("a copy goes the wrong way", to);
    }
    memcpy(to, from, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t) {
    if (!emulator::is_device_memory(to)) {
        emulator::reject("a fill names host memory", to);
    }
    memset(to, byte, bytes);
    return cudaSuccess;
}
