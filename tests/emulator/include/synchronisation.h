/* How a kernel's threads tell themselves apart and order their work: indices, barriers, atomics. */
#pragma once

namespace emulator {
struct position {
    dim3 thread, block, threads, grid;
    unsigned lane;
};
extern __thread position here;

/* Waits for the block, and returns how many of its threads passed true. */
int meet_block(bool vote);
/* Waits for the warp, and returns the value that each lane brought. */
const uint64_t *meet_warp(unsigned mask, uint64_t value);

/* A launch runs on one host thread, so plain updates are atomic. */
template <typename T> T replace(T *address, T value) {
    T old = *address;
    *address = value;
    return old;
}
} // namespace emulator

#define threadIdx (emulator::here.thread)
#define blockIdx (emulator::here.block)
#define blockDim (emulator::here.threads)
#define gridDim (emulator::here.grid)
constexpr int warpSize = 32;

inline void __syncthreads() {
    emulator::meet_block(false);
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
inline void __syncwarp(unsigned mask = ~0U) {
    emulator::meet_warp(mask, 0);
}
inline void __threadfence() {}

#define EMULATED_ATOMIC(name, updated)                                                             \
    template <typename T> T name(T *address, std::common_type_t<T> value) {                        \
        return emulator::replace<T>(address, updated);                                             \
    }
EMULATED_ATOMIC(atomicAdd, *address + value)
EMULATED_ATOMIC(atomicSub, *address - value)
EMULATED_ATOMIC(atomicOr, *address | value)
EMULATED_ATOMIC(atomicAnd, *address &value)
EMULATED_ATOMIC(atomicMin, value < *address ? value : *address)
EMULATED_ATOMIC(atomicMax, value > *address ? value : *address)
EMULATED_ATOMIC(atomicExch, value)

template <typename T>
T atomicCAS(T *address, std::common_type_t<T> expected, std::common_type_t<T> value) {
    return emulator::replace<T>(address, *address == expected ? value : *address);
}
