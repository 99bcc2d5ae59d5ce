/* Leaves are numbered as they appear, and leaf n gets the n-th pattern of its dictionary's weight.
 * Early leaves so use few planes, and common leaves tend to be early. */
#include "core/vectors/leaf/dictionary.h"

#include <pthread.h>

#include "core/base/memory.h"
#include "core/compute/operations/leaf.h"

/* A query reads `weight` planes. The weight rises only when 16 planes, two bytes a cell, no longer
 * give enough patterns. The capacity is (planes choose weight). */
static const struct {
    uint32_t weight, capacity;
} sizes[DICTIONARY_SIZES] = {
    {2, 120},   {3, 560},   {4, 1820},  {5, 4368},    {6, 8008},     /* 16 planes */
    {6, 18564}, {8, 43758}, {9, 92378}, {10, 352716}, {12, 2704156}, /* 18, 18, 19, 21, 24 */
};

/* From the first of these sizes, a hash table would outweigh the planes, so node numbers that are
 * dense enough serve as they are. Up to the second, that takes under 2.5 bytes a cell. */
enum { DIRECT_FROM = 2, DIRECT_UP_TO = 7, LARGEST = DICTIONARY_SIZES - 1 };

struct leaf_dictionary {
    size_t size;   /* index into `sizes` */
    size_t earned; /* the size that the count of leaves called for; large numbers may need more */
    const uint32_t *patterns;
    uint32_t slot_bits; /* zero where a leaf is its own number */
    uint32_t count;     /* the writer's */
    uint32_t room;      /* for leaves */
    uint32_t *leaves;   /* by number */
    /* Open addressing: a leaf above its pattern, or zero. A reader may see an entry newer than its
     * view, whose pattern then matches none of the view's rows. */
    _Atomic uint64_t slots[];
};

/* A pattern's number is a sum over its bits, which is tabled for each byte and each count of the
 * bits below that byte. The count after the byte is in the lowest eight bits. */
static uint32_t byte_sums[LEAF_MOST_PLANES / 8][LEAF_MOST_PLANES - 8 + 1][256];
static pthread_once_t byte_sums_filled = PTHREAD_ONCE_INIT;

static void fill_byte_sums(void) {
    uint32_t choose[LEAF_MOST_PLANES][LEAF_MOST_PLANES + 1] = {0};
    for (size_t n = 0; n < LEAF_MOST_PLANES; n++) {
        choose[n][0] = 1;
        for (size_t k = 1; k <= n; k++) {
            choose[n][k] = choose[n - 1][k - 1] + choose[n - 1][k];
        }
    }
    for (size_t place = 0; place < COUNT_OF(byte_sums); place++) {
        for (size_t i = 0; i < (8 * place + 1) * 256; i++) {
            uint32_t sum = 0;
            uint32_t k = (uint32_t)(i / 256);
            for (uint32_t bits = i % 256; bits != 0; bits &= bits - 1) {
                sum += choose[8 * place + __builtin_ctz(bits)][++k];
            }
            byte_sums[place][i / 256][i % 256] = sum << 8 | k;
        }
    }
}

/* The next larger number with as many bits set. */
static uint32_t next_pattern(uint32_t pattern) {
    uint32_t carried = pattern + (pattern & -pattern);
    return carried | ((pattern ^ carried) >> 2 >> __builtin_ctz(pattern));
}

static inline uint32_t number_of_pattern(uint32_t pattern) {
    uint32_t number = 0;
    uint32_t entry = 0;
#pragma GCC unroll 4
    for (size_t place = 0; place < COUNT_OF(byte_sums); place++) {
        entry = byte_sums[place][(uint8_t)entry][(uint8_t)(pattern >> 8 * place)];
        number += entry >> 8;
    }
    return number;
}

static const uint32_t *patterns_of_size(pattern_book *book, size_t size) {
    uint32_t *known = book->patterns[size];
    if (known) {
        return known;
    }
    uint32_t *made = memory_allocate(sizes[size].capacity, sizeof *made);
    if (!made) {
        return NULL;
    }
    pthread_once(&byte_sums_filled, fill_byte_sums);
    made[0] = (1U << sizes[size].weight) - 1;
    for (size_t i = 1; i < sizes[size].capacity; i++) {
        made[i] = next_pattern(made[i - 1]);
    }
    if (atomic_compare_exchange_strong(&book->patterns[size], &known, made)) {
        return made;
    }
    memory_free(made);
    return known;
}

void pattern_book_free(pattern_book *book) {
    for (size_t size = 0; size < DICTIONARY_SIZES; size++) {
        memory_free(book->patterns[size]);
    }
}

size_t pattern_book_bytes(const pattern_book *book) {
    size_t bytes = 0;
    for (size_t size = 0; size < DICTIONARY_SIZES; size++) {
        bytes += book->patterns[size] ? sizes[size].capacity * sizeof(uint32_t) : 0;
    }
    return bytes;
}

static size_t bytes_for(size_t room, uint32_t slot_bits) {
    size_t tables = (sizeof(uint64_t) << slot_bits) + room * sizeof(uint32_t);
    return sizeof(leaf_dictionary) + (slot_bits ? tables : 0);
}

size_t leaf_dictionary_bytes(const leaf_dictionary *d) {
    return bytes_for(d->room, d->slot_bits);
}

/* With no room, leaves are their own numbers. */
static leaf_dictionary *create(pattern_book *book, size_t size, uint32_t room) {
    uint32_t slot_bits = room ? 32 - __builtin_clz(room + room / 2) : 0;
    const uint32_t *patterns = patterns_of_size(book, size);
    leaf_dictionary *d = patterns ? memory_allocate_zeroed(1, bytes_for(room, slot_bits)) : NULL;
    if (d) {
        d->size = size;
        d->patterns = patterns;
        d->slot_bits = slot_bits;
        d->room = room;
        d->leaves = room ? (void *)(d->slots + ((size_t)1 << slot_bits)) : NULL;
    }
    return d;
}

/* The leaf's pattern, or zero and the slot where it belongs. */
static inline uint32_t probe(const leaf_dictionary *d, uint32_t leaf, uint32_t *slot) {
    uint32_t last = (1U << d->slot_bits) - 1;
    for (*slot = leaf * 0x9e3779b1U >> (32 - d->slot_bits);; *slot = (*slot + 1) & last) {
        uint64_t entry = atomic_load_explicit(&d->slots[*slot], memory_order_relaxed);
        if (entry >> 32 == leaf || entry == 0) {
            return (uint32_t)entry;
        }
    }
}

uint32_t leaf_dictionary_pattern(const leaf_dictionary *d, uint32_t leaf) {
    if (d->slot_bits == 0) {
        return leaf < sizes[d->size].capacity ? d->patterns[leaf] : 0;
    }
    uint32_t slot = 0;
    return probe(d, leaf, &slot);
}

uint32_t leaf_dictionary_leaf(const leaf_dictionary *d, uint32_t pattern) {
    uint32_t number = number_of_pattern(pattern);
    /* A damaged chunk can hold any pattern. */
    return d->slot_bits ? d->leaves[min_size(number, d->room - 1)] : number;
}

void leaf_dictionary_leaves(const leaf_dictionary *d, const uint32_t *patterns, size_t count,
                            uint32_t *leaves) {
    for (size_t i = 0; i < count; i++) {
        leaves[i] = leaf_dictionary_leaf(d, patterns[i]);
    }
}

uint32_t leaf_dictionary_highest(const leaf_dictionary *d, uint32_t pattern) {
    uint32_t number = number_of_pattern(pattern);
    uint32_t highest = d->slot_bits ? 0 : number;
    for (size_t i = 0; i <= number && i < d->room; i++) {
        highest = d->leaves[i] > highest ? d->leaves[i] : highest;
    }
    return highest;
}

/* Zero if there is no room. */
static uint32_t add_leaf(leaf_dictionary *d, uint32_t leaf, uint32_t slot) {
    if (d->count == d->room) {
        return 0;
    }
    uint32_t pattern = d->patterns[d->count];
    d->leaves[d->count++] = leaf;
    atomic_store_explicit(&d->slots[slot], (uint64_t)leaf << 32 | pattern, memory_order_relaxed);
    return pattern;
}

bool leaf_dictionary_learn(leaf_dictionary *d, const uint32_t *leaves, size_t count,
                           uint32_t *patterns) {
    for (size_t i = 0; i < count; i++) {
        uint32_t slot = 0;
        uint32_t pattern =
            d->slot_bits ? probe(d, leaves[i], &slot) : leaf_dictionary_pattern(d, leaves[i]);
        if (pattern == 0 && d->slot_bits) {
            pattern = add_leaf(d, leaves[i], slot);
        }
        if (pattern == 0) {
            return false;
        }
        patterns[i] = pattern;
    }
    return true;
}

/* The smallest size at which these leaves can be their own numbers; past the last if none. */
static size_t direct_size(const uint32_t *leaves, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        while (size < DICTIONARY_SIZES && leaves[i] >= sizes[size].capacity) {
            size++;
        }
    }
    return size;
}

leaf_dictionary *leaf_dictionary_start(pattern_book *book, const leaf_dictionary *outgrown,
                                       const uint32_t *leaves, size_t count, uint32_t *patterns) {
    size_t as_they_are = direct_size(leaves, count);
    for (size_t size = outgrown ? min_size(outgrown->earned + 1, LARGEST) : 0;; size++) {
        bool direct = size >= DIRECT_FROM &&
                      as_they_are <= min_size(max_size(size + 1, DIRECT_UP_TO), LARGEST);
        leaf_dictionary *d = direct ? create(book, max_size(size, as_they_are), 0)
                                    : create(book, size, sizes[size].capacity);
        if (!d) {
            return NULL;
        }
        d->earned = size;
        if (leaf_dictionary_learn(d, leaves, count, patterns)) {
            return d;
        }
        memory_free(d);
    }
}

typedef struct {
    uint32_t size, count; /* a count of zero: leaves are their own numbers */
} stored_dictionary;

void leaf_dictionary_save(const leaf_dictionary *d, buffer *out) {
    buffer_append(out, &(stored_dictionary){(uint32_t)d->size, d->count},
                  sizeof(stored_dictionary));
    buffer_append(out, d->leaves, d->count * sizeof *d->leaves);
}

status leaf_dictionary_load(task *t, pattern_book *book, span *bytes, leaf_dictionary **out) {
    stored_dictionary stored = {DICTIONARY_SIZES, 0};
    if (bytes->size >= sizeof stored) {
        memcpy(&stored, bytes->data, sizeof stored);
    }
    size_t size = sizeof stored + stored.count * sizeof(uint32_t);
    if (stored.size > LARGEST || stored.count > sizes[stored.size].capacity || size > bytes->size) {
        return fail(t, STATUS_DAMAGED, "a file is damaged: a dictionary of leaves is malformed");
    }
    leaf_dictionary *d = create(book, stored.size, stored.count);
    if (!d) {
        return fail_memory(t);
    }
    for (size_t at = sizeof stored; at < size; at += sizeof(uint32_t)) {
        uint32_t leaf = 0;
        uint32_t slot = 0;
        memcpy(&leaf, bytes->data + at, sizeof leaf);
        probe(d, leaf, &slot);
        add_leaf(d, leaf, slot);
    }
    *bytes = (span){bytes->data + size, bytes->size - size};
    *out = d;
    return STATUS_OK;
}
