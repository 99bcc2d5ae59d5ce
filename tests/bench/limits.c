/* Loops that do nothing but keep one unit of a core busy. The benchmark compiles them for the
 * machine at hand. Each returns how many bytes it read, or how many multiplies and adds it did. */
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__)
#define VECTOR __attribute__((vector_size(64)))
#elif defined(__AVX2__)
#define VECTOR __attribute__((vector_size(32)))
#else
#define VECTOR __attribute__((vector_size(16)))
#endif
#define UNROLLED _Pragma("GCC unroll 12")

/* Makes the compiler compute a value in a register, and forget what it holds. */
#if defined(__aarch64__)
#define KEEP(value) __asm__ volatile("" : "+w"(value))
#else
#define KEEP(value) __asm__ volatile("" : "+v"(value))
#endif

typedef int32_t ints VECTOR;
typedef float floats VECTOR;

enum { SUMS = 10, LINE_BYTES = 64, AHEAD_BYTES = 1024 };

/* `bytes` is aligned to a line. Which number of streams is fastest differs between processors. */
size_t read_memory(const char *bytes, size_t size, size_t streams, size_t rounds) {
    size_t length = size / streams / LINE_BYTES * LINE_BYTES;
    ints all = {0};
    for (size_t round = 0; round < rounds; round++) {
        for (size_t at = 0; at < length; at += LINE_BYTES) {
            for (const char *line = bytes + at; line < bytes + streams * length; line += length) {
                __builtin_prefetch(line + AHEAD_BYTES);
                UNROLLED for (size_t i = 0; i < LINE_BYTES / sizeof all; i++) {
                    all ^= ((const ints *)line)[i];
                }
            }
        }
        KEEP(all);
    }
    return rounds * streams * length;
}

size_t multiply_float32(size_t rounds) {
    floats sums[SUMS] = {0};
    floats factor = {0};
    KEEP(factor);
    for (size_t round = 0; round < rounds; round++) {
        UNROLLED for (size_t i = 0; i < SUMS; i++) {
            sums[i] = sums[i] * factor + factor;
            KEEP(sums[i]);
        }
    }
    return rounds * 2 * sizeof sums / sizeof(float);
}

static inline ints add_byte_products(ints sums, ints bytes) {
#if defined(__AVX512VNNI__)
    return (ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)bytes, (__m512i)bytes);
#elif defined(__AVX512F__)
    return sums + (ints)_mm512_maddubs_epi16((__m512i)bytes, (__m512i)bytes);
#elif defined(__AVX2__)
    return sums + (ints)_mm256_maddubs_epi16((__m256i)bytes, (__m256i)bytes);
#elif defined(__ARM_FEATURE_DOTPROD)
    return (ints)vdotq_s32((int32x4_t)sums, (int8x16_t)bytes, (int8x16_t)bytes);
#else
    typedef int8_t narrow VECTOR;
    return sums + (ints)((narrow)bytes * (narrow)bytes);
#endif
}

size_t multiply_int8(size_t rounds) {
    ints sums[SUMS] = {0};
    ints bytes = {0};
    for (size_t round = 0; round < rounds; round++) {
        UNROLLED for (size_t i = 0; i < SUMS; i++) {
            KEEP(bytes);
            sums[i] = add_byte_products(sums[i], bytes);
            KEEP(sums[i]);
        }
    }
    return rounds * 2 * sizeof sums;
}
