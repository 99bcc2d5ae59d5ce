/* Device memory: allocations, pieces of scratch, copies and fills. */
#include <stdlib.h>
#include <sys/mman.h>

#include <map>
#include <mutex>

#include "emulator.hpp"

using namespace emulator;

namespace {
/* Addresses are never reused, so a use after free is caught. */
constexpr size_t ADDRESS_SPACE = size_t{1} << 38, PAGE = 4096;
constexpr size_t MOST_JUNK_BYTES = 256 << 10, REPORTED_BYTES = size_t{8} << 30;

struct allocation {
    size_t bytes;
    size_t marked_end; /* no granule is valid from this offset on */
};

std::mutex lock;
size_t used = PAGE;
std::map<size_t, allocation> allocations; /* by offset */

size_t divide_up(size_t value, size_t step) {
    return (value + step - 1) / step;
}

size_t offset_of(const void *address) {
    return reinterpret_cast<uintptr_t>(address) - device_memory.start;
}

void mark_valid(void *start, size_t bytes, bool is_scratch) {
    granule *first = granules + offset_of(start) / GRANULE;
    std::fill_n(first, bytes / GRANULE, granule{GRANULE, is_scratch});
    first[bytes / GRANULE] = {static_cast<uint16_t>(bytes % GRANULE), is_scratch};
    memset(start, JUNK, min(bytes, MOST_JUNK_BYTES));
}

void mark_invalid(size_t start, size_t end) {
    if (start < end) {
        std::fill(granules + start / GRANULE, granules + divide_up(end, GRANULE), granule{});
    }
}

void release(void *memory) {
    std::lock_guard<std::mutex> held(lock);
    allocation freed = allocations.at(offset_of(memory));
    mark_invalid(offset_of(memory), freed.marked_end);
    madvise(memory, freed.bytes, MADV_DONTNEED);
    allocations.erase(offset_of(memory));
}
} // namespace

void *emulator::reserve(size_t bytes) {
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        reject("there is not enough address space to emulate a GPU");
    }
    return memory;
}

const range emulator::device_memory = {reinterpret_cast<uintptr_t>(reserve(ADDRESS_SPACE)),
                                       ADDRESS_SPACE};
granule *const emulator::granules =
    static_cast<granule *>(reserve(ADDRESS_SPACE / GRANULE * sizeof(granule)));

void emulator::check_span(const void *start, size_t bytes) {
    for (size_t at = offset_of(start), end = at + bytes; at < end; at += GRANULE - at % GRANULE) {
        size_t needed = min(end - (at - at % GRANULE), GRANULE);
        if (!device_memory.holds(start) || granules[at / GRANULE].valid_bytes < needed) {
            reject("a copy, a fill or a product went outside its device memory", start);
        }
    }
}

/* Scratch is a stack, so whatever lay at or past a new piece is gone. */
void note_scratch(cudaStream_t stream, void *piece, size_t bytes) {
    enqueue(stream, [=] {
        std::lock_guard<std::mutex> held(lock);
        allocation &scratch = std::prev(allocations.upper_bound(offset_of(piece)))->second;
        mark_invalid(offset_of(piece), scratch.marked_end);
        scratch.marked_end = offset_of(piece) + bytes;
        if (scratch.marked_end > SCRATCH_SPACE) {
            reject("the streams have more scratch than the race detector covers", piece);
        }
        mark_valid(piece, bytes, true);
    });
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *free_bytes = *total_bytes = REPORTED_BYTES;
    return lasting_error();
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    std::lock_guard<std::mutex> held(lock);
    size_t taken = (divide_up(bytes, PAGE) + 1) * PAGE;
    if (bytes > REPORTED_BYTES || taken > ADDRESS_SPACE - used) {
        return cudaErrorMemoryAllocation;
    }
    *memory = reinterpret_cast<void *>(device_memory.start + used);
    allocations[used] = {bytes, used + bytes};
    used += taken;
    mark_valid(*memory, bytes, false);
    return lasting_error();
}

cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t) {
    return cudaMalloc(memory, bytes);
}

cudaError_t cudaFree(void *memory) {
    if (memory) {
        wait_for_device();
        release(memory);
    }
    return lasting_error();
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    return enqueue(stream, [=] { release(memory); });
}

cudaError_t cudaMallocHost(void **memory, size_t bytes) {
    *memory = malloc(bytes);
    return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *memory) {
    free(memory);
    return cudaSuccess;
}

/* An upload may bridge pieces of scratch, so only what a copy reads is held to its bounds. */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (device_memory.holds(to) != (kind != cudaMemcpyDeviceToHost) ||
        device_memory.holds(from) != (kind != cudaMemcpyHostToDevice)) {
        reject("a copy goes the wrong way", to);
    }
    static const char *const names[] = {"", "upload", "download", "move"};
    trace("%s %zu", names[kind], bytes);
    return enqueue(stream, [=] {
        check_span(from, kind == cudaMemcpyHostToDevice ? 0 : bytes);
        memcpy(to, from, bytes);
    });
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    trace("fill %zu", bytes);
    return enqueue(stream, [=] {
        check_span(to, bytes);
        memset(to, byte, bytes);
    });
}
