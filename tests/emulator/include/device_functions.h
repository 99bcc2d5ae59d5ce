/* What kernels call: warp exchanges, arithmetic and bit tricks. */
#pragma once

#include "synchronisation.h"

namespace emulator {
template <typename To, typename From> To bits_as(From value) {
    To result{};
    __builtin_memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return result;
}

template <typename T> T exchange(unsigned mask, T value, unsigned source) {
    return bits_as<T>(meet_warp(mask, bits_as<uint64_t>(value))[source]);
}
} // namespace emulator

template <typename T> T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return emulator::exchange(mask, value, emulator::here.lane / width * width + source % width);
}

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int flip, int = 32) {
    return emulator::exchange(mask, value, emulator::here.lane ^ flip);
}

template <typename T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = emulator::here.lane;
    return emulator::exchange(mask, value,
                              lane % width + delta < unsigned(width) ? lane + delta : lane);
}

template <typename T> T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = emulator::here.lane;
    return emulator::exchange(mask, value, lane % width >= delta ? lane - delta : lane);
}

inline unsigned __match_any_sync(unsigned mask, unsigned value) {
    const uint64_t *values = emulator::meet_warp(mask, value);
    unsigned alike = 0;
    for (unsigned lane = 0; lane < warpSize; lane++) {
        alike |= unsigned{values[lane] == value} << lane;
    }
    return alike;
}

unsigned __ballot_sync(unsigned mask, int vote);
inline int __any_sync(unsigned mask, int vote) {
    return __ballot_sync(mask, vote) != 0;
}
inline int __all_sync(unsigned mask, int vote) {
    return __ballot_sync(mask, !vote) == 0;
}

template <typename A, typename B> std::common_type_t<A, B> min(A a, B b) {
    std::common_type_t<A, B> x = a, y = b;
    return y < x ? y : x;
}

template <typename A, typename B> std::common_type_t<A, B> max(A a, B b) {
    std::common_type_t<A, B> x = a, y = b;
    return y > x ? y : x;
}

template <typename T> T __ldg(const T *address) {
    return *address;
}
inline int __popc(unsigned bits) {
    return __builtin_popcount(bits);
}
inline int __popcll(unsigned long long bits) {
    return __builtin_popcountll(bits);
}
inline int __ffs(int bits) {
    return __builtin_ffs(bits);
}
inline int __ffsll(long long bits) {
    return __builtin_ffsll(bits);
}
inline int __clz(int bits) {
    return bits ? __builtin_clz(bits) : 32;
}
inline int __clzll(long long bits) {
    return bits ? __builtin_clzll(bits) : 64;
}
inline unsigned __float_as_uint(float value) {
    return emulator::bits_as<unsigned>(value);
}
inline int __float_as_int(float value) {
    return emulator::bits_as<int>(value);
}
inline float __uint_as_float(unsigned bits) {
    return emulator::bits_as<float>(bits);
}
inline float __int_as_float(int bits) {
    return emulator::bits_as<float>(bits);
}
inline long long __double_as_longlong(double value) {
    return emulator::bits_as<long long>(value);
}
inline double __longlong_as_double(long long bits) {
    return emulator::bits_as<double>(bits);
}

inline int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8) {
        sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
    }
    return sum;
}
