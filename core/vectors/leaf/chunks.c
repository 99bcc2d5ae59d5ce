/* Turns plain rows into planes, and back. */
#include "core/vectors/leaf/chunks.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"

/* An array that readers point into: a full one is copied, and kept behind its successor. */
typedef struct shared_array {
    struct shared_array *outgrown;
    size_t capacity;
    max_align_t items[];
} shared_array;

/* The memory of consecutive chunks. A scan hops between planes, and is a tenth faster on huge
 * pages, which one chunk of a few hundred trees is too small to get. */
typedef struct slab {
    struct slab *older;
    leaf_plane *planes;
    size_t used, capacity;
} slab;

enum { SLAB_BYTES = 6 << 20, SLABS_FROM_BYTES = 32 << 20 };

#define NO_DICTIONARY UINT32_MAX

struct chunk_store {
    size_t trees;
    uint64_t owner;
    shared_array *blocks, *dictionaries;
    slab *slab;
    size_t count, dictionary_count, bytes;
    pattern_book book;
    uint32_t newest[]; /* each tree's dictionary */
};

static void *items_of(shared_array *array) {
    return array ? array->items : NULL;
}

static status make_room(task *t, shared_array **array, size_t used, size_t more, size_t size) {
    if (*array && used + more <= (*array)->capacity) {
        return STATUS_OK;
    }
    size_t capacity = 2 * used + more;
    shared_array *larger = memory_allocate(1, sizeof *larger + capacity * size);
    if (!larger) {
        return fail_memory(t);
    }
    *larger = (shared_array){.outgrown = *array, .capacity = capacity};
    if (*array) {
        memcpy(larger->items, (*array)->items, used * size);
    }
    *array = larger;
    return STATUS_OK;
}

static void free_array(shared_array *array) {
    while (array) {
        shared_array *outgrown = array->outgrown;
        memory_free(array);
        array = outgrown;
    }
}

status chunk_store_create(task *t, size_t trees, uint64_t owner, chunk_store **out) {
    chunk_store *store = memory_allocate_zeroed(1, sizeof *store + trees * sizeof store->newest[0]);
    if (!store) {
        return fail_memory(t);
    }
    store->trees = trees;
    store->owner = owner;
    for (size_t tree = 0; tree < trees; tree++) {
        store->newest[tree] = NO_DICTIONARY;
    }
    *out = store;
    return STATUS_OK;
}

static void *take_planes(chunk_store *store, size_t count) {
    if (!store->slab || store->slab->used + count > store->slab->capacity) {
        size_t chunks = 1 + SLAB_BYTES / ((count + 1) * sizeof(leaf_plane));
        /* Later chunks are a little larger, as they meet new leaves. */
        size_t capacity = store->bytes < SLABS_FROM_BYTES ? count : chunks * (count + count / 64);
        slab *added = memory_allocate(1, sizeof *added);
        leaf_plane *planes = memory_allocate(capacity, sizeof *planes);
        if (!added || !planes) {
            memory_free(added);
            memory_free(planes);
            return NULL;
        }
        *added = (slab){.older = store->slab, .planes = planes, .capacity = capacity};
        store->slab = added;
        store->bytes += capacity * sizeof *planes;
    }
    store->slab->used += count;
    return store->slab->planes + store->slab->used - count;
}

void chunk_store_truncate(chunk_store *store, size_t count) {
    const block *blocks = items_of(store->blocks);
    while (store->count > count) {
        slab *newest = store->slab;
        newest->used -= blocks[--store->count].bytes / sizeof(leaf_plane);
        if (newest->used == 0) {
            store->slab = newest->older;
            store->bytes -= newest->capacity * sizeof(leaf_plane);
            memory_free(newest->planes);
            memory_free(newest);
        }
    }
}

void chunk_store_destroy(chunk_store *store) {
    chunk_store_truncate(store, 0);
    tree_dictionary *dictionaries = items_of(store->dictionaries);
    for (size_t i = 0; i < store->dictionary_count; i++) {
        memory_free(dictionaries[i].dictionary);
    }
    free_array(store->blocks);
    free_array(store->dictionaries);
    pattern_book_free(&store->book);
    memory_free(store);
}

chunk_list chunk_store_list(const chunk_store *store) {
    return (chunk_list){.trees = store->trees,
                        .blocks = items_of(store->blocks),
                        .count = store->count,
                        .dictionaries = items_of(store->dictionaries),
                        .dictionary_count = store->dictionary_count,
                        .bytes = store->bytes + pattern_book_bytes(&store->book)};
}

/* The trees whose cells share a cache line. */
enum { TREES_A_STEP = 16 };

typedef struct {
    /* Padded, so that the columns do not all fall in one set of the cache. */
    uint32_t leaves[TREES_A_STEP][LEAF_CHUNK_ROWS + 16];
    uint32_t patterns[LEAF_CHUNK_ROWS];
} sealing_scratch;

typedef struct {
    leaf_dictionary *started; /* owned until it is listed in the store */
    size_t plane_count;       /* zero if memory ran out */
} sealed_tree;

typedef struct {
    chunk_store *store;
    const uint32_t *rows;
    sealing_scratch *scratch; /* by worker */
    sealed_tree *trees;
    leaf_plane *planes; /* LEAF_MOST_PLANES for each tree */
} sealing;

static size_t write_planes(const uint32_t *patterns, leaf_plane *planes) {
    uint32_t used = 0;
    for (size_t row = 0; row < LEAF_CHUNK_ROWS; row++) {
        used |= patterns[row];
    }
    size_t count = 32 - __builtin_clz(used);
    /* Eight rows by eight planes at a time: the product gathers one bit from each byte. */
    for (size_t first = 0; first < count; first += 8) {
        uint8_t bytes[LEAF_CHUNK_ROWS];
        for (size_t row = 0; row < LEAF_CHUNK_ROWS; row++) {
            bytes[row] = (uint8_t)(patterns[row] >> first);
        }
        for (size_t plane = first; plane < min_size(first + 8, count); plane++) {
            uint8_t *bits = (uint8_t *)planes[plane].words;
            for (size_t i = 0; i < LEAF_PLANE_BYTES; i++) {
                uint64_t eight = 0;
                memcpy(&eight, bytes + 8 * i, sizeof eight);
                eight = (eight >> (plane - first)) & UINT64_C(0x0101010101010101);
                bits[i] = (uint8_t)(eight * UINT64_C(0x0102040810204080) >> 56);
            }
        }
    }
    return count;
}

static void seal_tree(const sealing *s, size_t tree, const uint32_t *leaves, uint32_t *patterns) {
    const tree_dictionary *dictionaries = items_of(s->store->dictionaries);
    uint32_t newest = s->store->newest[tree];
    leaf_dictionary *d = newest == NO_DICTIONARY ? NULL : dictionaries[newest].dictionary;
    if (!d || !leaf_dictionary_learn(d, leaves, LEAF_CHUNK_ROWS, patterns)) {
        d = leaf_dictionary_start(&s->store->book, d, leaves, LEAF_CHUNK_ROWS, patterns);
        s->trees[tree].started = d;
    }
    if (d) {
        s->trees[tree].plane_count = write_planes(patterns, s->planes + tree * LEAF_MOST_PLANES);
    }
}

static void seal_step(void *context, size_t index, size_t worker) {
    const sealing *s = context;
    sealing_scratch *scratch = &s->scratch[worker];
    size_t trees = s->store->trees;
    size_t first = index * TREES_A_STEP;
    size_t count = min_size(TREES_A_STEP, trees - first);
    for (size_t row = 0; row < LEAF_CHUNK_ROWS; row++) {
        const uint32_t *cells = s->rows + row * trees + first;
        __builtin_prefetch(s->rows + (row + 16) % LEAF_CHUNK_ROWS * trees + first);
        for (size_t i = 0; i < count; i++) {
            scratch->leaves[i][row] = cells[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        seal_tree(s, first + i, scratch->leaves[i], scratch->patterns);
    }
}

static status list_started_dictionaries(task *t, const sealing *s) {
    chunk_store *store = s->store;
    size_t started = 0;
    for (size_t tree = 0; tree < store->trees; tree++) {
        started += s->trees[tree].started != NULL;
    }
    status room = make_room(t, &store->dictionaries, store->dictionary_count, started,
                            sizeof(tree_dictionary));
    tree_dictionary *dictionaries = items_of(store->dictionaries);
    for (size_t tree = 0; tree < store->trees; tree++) {
        leaf_dictionary *d = s->trees[tree].started;
        if (room != STATUS_OK) {
            memory_free(d);
        } else if (d) {
            store->newest[tree] = (uint32_t)store->dictionary_count;
            dictionaries[store->dictionary_count++] = (tree_dictionary){d, tree};
            store->bytes += leaf_dictionary_bytes(d);
        }
    }
    return room;
}

static status pack_chunk(task *t, const sealing *s) {
    chunk_store *store = s->store;
    size_t header_planes = divide_up(store->trees * sizeof(leaf_column), sizeof(leaf_plane));
    size_t plane_count = header_planes;
    for (size_t tree = 0; tree < store->trees; tree++) {
        if (s->trees[tree].plane_count == 0) {
            return fail_memory(t);
        }
        plane_count += s->trees[tree].plane_count;
    }
    TRY(make_room(t, &store->blocks, store->count, 1, sizeof(block)));
    void *chunk = take_planes(store, plane_count);
    if (!chunk) {
        return fail_memory(t);
    }
    leaf_column *columns = memset(chunk, 0, header_planes * sizeof(leaf_plane));
    for (size_t tree = 0, next = header_planes; tree < store->trees; tree++) {
        size_t count = s->trees[tree].plane_count;
        columns[tree] = (leaf_column){(uint32_t)next, (uint32_t)count, store->newest[tree]};
        memcpy((leaf_plane *)chunk + next, s->planes + tree * LEAF_MOST_PLANES,
               count * sizeof(leaf_plane));
        next += count;
    }
    block *added = (block *)items_of(store->blocks) + store->count++;
    *added = (block){.id = compute_new_id(),
                     .owner = store->owner,
                     .data = chunk,
                     .bytes = plane_count * sizeof(leaf_plane)};
    return STATUS_OK;
}

static status seal(task *t, chunk_store *store, const uint32_t *rows) {
    sealing s = {.store = store, .rows = rows};
    TRY(TASK_RESERVE(t, s.scratch, parallel_width(t)));
    TRY(TASK_NEW(t, s.trees, store->trees));
    TRY(TASK_RESERVE(t, s.planes, store->trees * LEAF_MOST_PLANES));
    parallel_for(t, divide_up(store->trees, TREES_A_STEP), seal_step, &s);
    TRY(list_started_dictionaries(t, &s));
    return pack_chunk(t, &s);
}

status chunk_store_seal(task *t, chunk_store *store, const uint32_t *rows) {
    task_mark mark = task_take_mark(t);
    status outcome = seal(t, store, rows);
    task_rewind(t, mark);
    return outcome;
}

/* Up to 64 rows that share a word of each plane. */
static void read_word(const leaf_chunk *from, size_t first_row, size_t rows, uint32_t *leaves) {
    const void *chunk = from->planes;
    size_t word = first_row / 64;
    uint64_t wanted = UINT64_MAX >> (64 - rows);
    for (size_t tree = 0; tree < from->trees; tree++) {
        leaf_column column = ((const leaf_column *)chunk)[tree];
        const leaf_plane *planes = (const leaf_plane *)chunk + column.first_plane;
        uint32_t patterns[64];
        memset(patterns, 0, rows * sizeof patterns[0]);
        for (uint32_t plane = 0; plane < column.plane_count; plane++) {
            uint64_t bits = (planes[plane].words[word] >> (first_row % 64)) & wanted;
            for (; bits != 0; bits &= bits - 1) {
                patterns[__builtin_ctzll(bits)] |= 1U << plane;
            }
        }
        const leaf_dictionary *d = from->dictionaries[column.dictionary].dictionary;
        for (size_t row = 0; row < rows; row++) {
            leaves[row * from->trees + tree] = leaf_dictionary_leaf(d, patterns[row]);
        }
    }
}

void chunk_read(leaf_chunk chunk, size_t first_row, size_t rows, uint32_t *leaves) {
    for (size_t done = 0, count = 0; done < rows; done += count) {
        count = min_size(64 - (first_row + done) % 64, rows - done);
        read_word(&chunk, first_row + done, count, leaves + done * chunk.trees);
    }
}

/* The inverse of write_planes(): the product spreads one bit to each byte. */
void chunk_read_tree(leaf_chunk chunk, size_t tree, uint32_t *leaves) {
    leaf_column column = ((const leaf_column *)chunk.planes)[tree];
    const leaf_plane *planes = (const leaf_plane *)chunk.planes + column.first_plane;
    uint64_t eights[LEAF_MOST_PLANES / 8][LEAF_PLANE_BYTES] = {0};
    for (size_t plane = 0; plane < column.plane_count; plane++) {
        const uint8_t *bits = (const uint8_t *)planes[plane].words;
        for (size_t i = 0; i < LEAF_PLANE_BYTES; i++) {
            uint64_t reversed = bits[i] * UINT64_C(0x8040201008040201) >> 7;
            eights[plane / 8][i] |= (reversed & UINT64_C(0x0101010101010101)) << plane % 8;
        }
    }
    uint8_t bytes[LEAF_MOST_PLANES / 8][LEAF_CHUNK_ROWS];
    for (size_t i = 0; i < sizeof bytes / 8; i++) {
        uint64_t eight = __builtin_bswap64(eights[i / LEAF_PLANE_BYTES][i % LEAF_PLANE_BYTES]);
        memcpy((char *)bytes + 8 * i, &eight, sizeof eight);
    }
    uint32_t patterns[LEAF_CHUNK_ROWS];
    for (size_t row = 0; row < LEAF_CHUNK_ROWS; row++) {
        patterns[row] = bytes[0][row] | bytes[1][row] << 8 | bytes[2][row] << 16;
    }
    leaf_dictionary_leaves(chunk.dictionaries[column.dictionary].dictionary, patterns,
                           LEAF_CHUNK_ROWS, leaves);
}

uint32_t chunk_read_cell(leaf_chunk chunk, size_t tree, size_t row) {
    leaf_column column = ((const leaf_column *)chunk.planes)[tree];
    const leaf_plane *planes = (const leaf_plane *)chunk.planes + column.first_plane;
    uint32_t pattern = 0;
    for (size_t plane = 0; plane < column.plane_count; plane++) {
        pattern |= (uint32_t)bitmap_get(planes[plane].words, row) << plane;
    }
    return leaf_dictionary_leaf(chunk.dictionaries[column.dictionary].dictionary, pattern);
}

uint32_t chunk_highest_leaf(leaf_chunk chunk, size_t tree) {
    leaf_column column = ((const leaf_column *)chunk.planes)[tree];
    const leaf_plane *planes = (const leaf_plane *)chunk.planes + column.first_plane;
    leaf_plane highest;
    memset(&highest, 0xff, sizeof highest);
    uint32_t pattern = 0;
    for (size_t plane = column.plane_count; plane-- > 0;) {
        leaf_plane higher;
        uint64_t any = 0;
        for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
            higher.words[word] = highest.words[word] & planes[plane].words[word];
            any |= higher.words[word];
        }
        if (any != 0) {
            highest = higher;
            pattern |= 1U << plane;
        }
    }
    return leaf_dictionary_highest(chunk.dictionaries[column.dictionary].dictionary, pattern);
}
