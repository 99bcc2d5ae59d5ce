/* The int8 screen in the compiler's own vectors. */
#include <stdint.h>

enum { WIDTH = 4, KEEPS_OFFSET = 1, NARROW = 1 };
typedef int32_t ints __attribute__((vector_size(16)));
typedef uint32_t words __attribute__((vector_size(16)));
typedef int16_t shorts __attribute__((vector_size(16)));
typedef uint16_t unsigned_shorts __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));

static inline ints multiply_add(ints partial, ints rows, ints query) {
    shorts low =
        (shorts)((unsigned_shorts)rows & 0xff) * ((shorts)((unsigned_shorts)query << 8) >> 8);
    shorts high = (shorts)((unsigned_shorts)rows >> 8) * ((shorts)query >> 8);
    return (ints)((shorts)partial + low + high);
}

static inline ints widen(ints partial) {
    return ((ints)((words)partial << 16) >> 16) + (partial >> 16);
}

static inline unsigned reaching(floats ceiling, float floor) {
    ints bits = (ceiling >= floor) & (ints){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

#include "core/cpu/dense/screen_loop.h"

void dense_screen_portable(const panel_run *run, screening *queries, size_t count, void *room) {
    screen(run, queries, count, room);
}
