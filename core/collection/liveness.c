/* Adding flips, and playing them into a bitmap. */
#include "core/collection/liveness.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"

static void add_flip(stable_array *flips, tally *counts, size_t first, size_t count) {
    *(flip *)stable_array_at(flips, counts->flips++) = (flip){(uint32_t)first, (uint32_t)count};
}

void liveness_retire(stable_array *flips, tally *counts, size_t first, size_t count) {
    add_flip(flips, counts, first, count);
    counts->live -= count;
}

void liveness_revive(stable_array *flips, tally *counts, size_t first, size_t count) {
    add_flip(flips, counts, first, count);
    counts->live += count;
}

static void flip_bits(uint64_t *words, size_t first, size_t count) {
    while (count > 0) {
        size_t run = min_size(count, 64 - first % 64);
        words[first / 64] ^= (UINT64_MAX >> (64 - run)) << (first % 64);
        first += run;
        count -= run;
    }
}

uint64_t *liveness_bitmap(const stable_array *flips, tally counts) {
    uint64_t *words = memory_allocate_zeroed(bitmap_words(counts.total), sizeof *words);
    if (words) {
        flip_bits(words, 0, counts.total);
        for (size_t i = 0; i < counts.flips; i++) {
            const flip *f = stable_array_at(flips, i);
            flip_bits(words, f->first, f->count);
        }
    }
    return words;
}
