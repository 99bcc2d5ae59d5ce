#include "core/vectors/leaf/lists.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/crossovers.h"

enum { SAMPLED_TREES = 16, MOST_BITS_A_CELL = 20 };

/* The most leaves that a sparse directory has room for. */
enum { MOST_LEAVES = 3 * LEAF_LISTS_MOST_CHUNKS * LEAF_CHUNK_ROWS / 2 };

/* How often two rows share a leaf, in some of the trees. A query is much like a row. */
static status sample_share(task *t, const leaf_chunk *chunks, size_t count, double *out) {
    size_t samples = min_size(SAMPLED_TREES, chunks->trees);
    size_t sharing = 0;
    size_t pairs = 1;
    uint16_t *sizes = NULL;
    TRY(TASK_NEW(t, sizes, MOST_LEAVES));
    for (size_t i = 0; i < samples; i++) {
        uint32_t leaves[LEAF_CHUNK_ROWS];
        leaf_chunk chunk = chunks[i * count / samples];
        chunk_read_tree(chunk, i * chunk.trees / samples, leaves);
        for (size_t row = 0; row < chunk.rows; row++) {
            sharing += sizes[leaves[row] % MOST_LEAVES]++;
            pairs += row;
        }
        for (size_t row = 0; row < chunk.rows; row++) {
            sizes[leaves[row] % MOST_LEAVES] = 0;
        }
    }
    *out = (double)sharing / (double)pairs;
    return STATUS_OK;
}

typedef struct {
    const leaf_chunk *chunks;
    size_t highest[LEAF_LISTS_MOST_CHUNKS];
} survey;

static void survey_step(void *context, size_t index, size_t worker) {
    (void)worker;
    survey *s = context;
    size_t highest = 0;
    for (size_t tree = 0; tree < s->chunks->trees; tree++) {
        highest = max_size(highest, chunk_highest_leaf(s->chunks[index], tree));
    }
    s->highest[index] = highest;
}

size_t leaf_lists_bytes(const leaf_lists *planned, size_t trees) {
    return trees * ((leaf_lists_rows(planned) + planned->start_count) * sizeof(uint16_t) +
                    planned->unary_words * sizeof(uint64_t));
}

static bool is_small_enough(const leaf_lists *planned) {
    return 8 * leaf_lists_bytes(planned, 1) <= MOST_BITS_A_CELL * leaf_lists_rows(planned);
}

status leaf_lists_plan(task *t, const leaf_chunk *chunks, size_t count, leaf_lists *out) {
    double share = 0;
    *out = (leaf_lists){0};
    TRY(sample_share(t, chunks, count, &share));
    if (share > LEAF_LISTS_UP_TO_SHARE) {
        return STATUS_OK;
    }
    survey s = {.chunks = chunks};
    parallel_for(t, count, survey_step, &s);
    size_t leaves = 0;
    for (size_t i = 0; i < count; i++) {
        leaves = max_size(leaves, s.highest[i] + 1);
    }
    leaf_lists lists = {count, leaves, .start_count = leaves + 1};
    if (!is_small_enough(&lists)) {
        lists.start_count = leaves / LEAF_LISTS_SPARSE_STEP + 1;
        lists.unary_words = bitmap_words(leaf_lists_rows(&lists) + leaves + 1);
    }
    if (is_small_enough(&lists)) {
        *out = lists;
    }
    return STATUS_OK;
}

typedef struct {
    const task *task;
    const leaf_chunk *chunks;
    const leaf_lists *lists;
    uint32_t *by_worker; /* a leaf for each row, then a place for each leaf and one more */
} filling;

static size_t scratch_cells(const leaf_lists *lists) {
    return leaf_lists_rows(lists) + lists->leaf_count + 1;
}

/* Turns the leaves' sizes into their starts. */
static void write_directory(const leaf_lists *lists, size_t tree, uint32_t *places) {
    uint16_t *starts = lists->starts + tree * lists->start_count;
    uint64_t *unary = lists->unary + tree * lists->unary_words;
    memset(unary, 0, lists->unary_words * sizeof *unary);
    for (uint32_t leaf = 0, start = 0; leaf <= lists->leaf_count; leaf++) {
        if (lists->unary_words > 0) {
            bitmap_set(unary, start + leaf);
        }
        if (lists->unary_words == 0 || leaf % LEAF_LISTS_SPARSE_STEP == 0) {
            *starts++ = (uint16_t)start;
        }
        uint32_t size = places[leaf];
        places[leaf] = start;
        start += size;
    }
}

/* A counting sort of one tree's rows. */
static void fill_step(void *context, size_t tree, size_t worker) {
    const filling *f = context;
    const leaf_lists *lists = f->lists;
    size_t rows = leaf_lists_rows(lists);
    uint32_t *leaves = f->by_worker + worker * scratch_cells(lists);
    uint32_t *places = memset(leaves + rows, 0, (lists->leaf_count + 1) * sizeof *places);
    if (task_is_over(f->task)) {
        return;
    }
    for (size_t i = 0; i < lists->chunk_count; i++) {
        chunk_read_tree(f->chunks[i], tree, leaves + i * LEAF_CHUNK_ROWS);
        memset(leaves + i * LEAF_CHUNK_ROWS + f->chunks[i].rows, 0xff,
               (LEAF_CHUNK_ROWS - f->chunks[i].rows) * sizeof *leaves);
    }
    for (size_t row = 0; row < rows; row++) {
        /* Padding goes after the last list, as does any nonsense in a stranger's chunk. */
        leaves[row] = (uint32_t)min_size(leaves[row], lists->leaf_count);
        places[leaves[row]]++;
    }
    write_directory(lists, tree, places);
    uint16_t *sorted = lists->rows + tree * rows;
    for (size_t row = 0; row < rows; row++) {
        sorted[places[leaves[row]]++] = (uint16_t)row;
    }
}

status leaf_lists_fill(task *t, const leaf_chunk *chunks, void *memory, leaf_lists *lists) {
    size_t trees = chunks->trees;
    lists->unary = memory;
    lists->starts = (uint16_t *)(lists->unary + trees * lists->unary_words);
    lists->rows = lists->starts + trees * lists->start_count;
    filling f = {t, chunks, lists, NULL};
    TRY(TASK_RESERVE(t, f.by_worker, parallel_width(t) * scratch_cells(lists)));
    parallel_for(t, trees, fill_step, &f);
    return task_check(t);
}

bool leaf_lists_can_afford(size_t bytes) {
    return memory_limit() == 0 || memory_in_use() + bytes <= memory_limit() / 2;
}
