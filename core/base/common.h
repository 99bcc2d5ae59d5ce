/* Small helpers that every layer uses, the GPU module included. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Borrowed bytes, not terminated. */
typedef struct {
    const char *data;
    size_t size;
} span;

static inline span span_of(const char *text) {
    span whole = {text, strlen(text)};
    return whole;
}

static inline bool span_equals(span a, span b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t step) {
    return value / step + (value % step != 0);
}

static inline size_t round_up(size_t value, size_t step) {
    return divide_up(value, step) * step;
}

/* Saturates, so that an overflowing size fails its allocation or its limit. */
static inline size_t multiply_sizes(size_t a, size_t b) {
    size_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}
