/* The int8 screen in the compiler's own vectors. */
#include <stdint.h>

enum { WIDTH = 4, CODE_OFFSET = 0 };
typedef int32_t ints __attribute__((vector_size(16)));
typedef uint32_t unsigned_ints __attribute__((vector_size(16)));
typedef int16_t shorts __attribute__((vector_size(16)));
typedef uint16_t unsigned_shorts __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));

static inline shorts low_bytes(ints codes) {
    return (shorts)((unsigned_shorts)codes << 8) >> 8;
}

static inline shorts high_bytes(ints codes) {
    return (shorts)codes >> 8;
}

static inline ints multiply_add(ints sums, ints rows, ints query) {
    shorts pairs = low_bytes(rows) * low_bytes(query) + high_bytes(rows) * high_bytes(query);
    return sums + ((ints)((unsigned_ints)pairs << 16) >> 16) + ((ints)pairs >> 16);
}

static inline unsigned reaching(floats ceiling, float floor) {
    ints bits = (ceiling >= floor) & (ints){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

#include "core/cpu/dense_screen_loop.h"

void dense_screen_portable(const panel_run *run, screening *queries, size_t count) {
    screen(run, queries, count);
}
