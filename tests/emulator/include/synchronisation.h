/* How a kernel's threads tell themselves apart and order their work: indices, barriers, atomics. */
#pragma once

#pragma GCC visibility push(hidden)
namespace emulator {
struct position {
    uint3 thread, block, threads, grid;
    unsigned lane;
};
/* Constant as any one thread sees it, which also keeps its reads from being checked. */
extern const position here asm("emulated_position");

/* Waits for the block, and returns how many of its threads passed true. */
int meet_block(bool vote);
/* Waits for the warp, and returns the value that each lane brought. It orders no memory. */
const uint64_t *meet_warp(unsigned mask, uint64_t value);
void synchronise_warp(unsigned mask);
bool is_deleted(const char *file, int line);
void check_atomic(const void *address, size_t bytes);

/* One thread runs at a time, so plain updates are atomic. */
template <typename T, typename Update> T update(T *address, Update updated) {
    check_atomic(address, sizeof *address);
    volatile T *unordered = address;
    T old = *unordered;
    *unordered = updated(old);
    return old;
}
} // namespace emulator
#pragma GCC visibility pop

#define threadIdx (emulator::here.thread)
#define blockIdx (emulator::here.block)
#define blockDim (emulator::here.threads)
#define gridDim (emulator::here.grid)
constexpr int warpSize = 32;

inline void __syncthreads(const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    if (!emulator::is_deleted(file, line)) {
        emulator::meet_block(false);
    }
}
inline int __syncthreads_count(int vote) {
    return emulator::meet_block(vote != 0);
}
inline int __syncthreads_or(int vote) {
    return emulator::meet_block(vote != 0) != 0;
}
inline int __syncthreads_and(int vote) {
    return emulator::meet_block(vote == 0) == 0;
}
inline void __syncwarp(unsigned mask = ~0U, const char *file = __builtin_FILE(),
                       int line = __builtin_LINE()) {
    if (!emulator::is_deleted(file, line)) {
        emulator::synchronise_warp(mask);
    }
}
inline void __threadfence() {}

#define EMULATED_ATOMIC(name, updated)                                                             \
    template <typename T> T name(T *address, std::common_type_t<T> value) {                        \
        return emulator::update(address,                                                           \
                                [value]([[maybe_unused]] T old) -> T { return updated; });         \
    }
EMULATED_ATOMIC(atomicAdd, old + value)
EMULATED_ATOMIC(atomicSub, old - value)
EMULATED_ATOMIC(atomicOr, old | value)
EMULATED_ATOMIC(atomicAnd, (old & value))
EMULATED_ATOMIC(atomicMin, value < old ? value : old)
EMULATED_ATOMIC(atomicMax, value > old ? value : old)
EMULATED_ATOMIC(atomicExch, value)

template <typename T>
T atomicCAS(T *address, std::common_type_t<T> expected, std::common_type_t<T> value) {
    return emulator::update(address, [=](T old) { return old == expected ? value : old; });
}
