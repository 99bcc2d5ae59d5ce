#include "core/base/bitmap.h"

ALWAYS_INLINE size_t count_set(const uint64_t *words, size_t bits) {
    size_t count = 0;
    for (size_t word = 0; word < bitmap_words(bits); word++) {
        count += (size_t)__builtin_popcountll(words[word]);
    }
    return count;
}

#if defined(__x86_64__)
/* Not every x86 has the instruction, and without it each word costs a call. */
__attribute__((target("popcnt"))) static size_t count_by_instruction(const uint64_t *words,
                                                                     size_t bits) {
    return count_set(words, bits);
}
#endif

size_t bitmap_count(const uint64_t *words, size_t bits) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("popcnt")) {
        return count_by_instruction(words, bits);
    }
#endif
    return count_set(words, bits);
}
