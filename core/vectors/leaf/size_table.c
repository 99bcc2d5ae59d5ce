#include "core/vectors/leaf/size_table.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/vectors/leaf/lists.h"

enum {
    LEAST_ROWS_A_LEAF = 16, /* which holds a table to a quarter of a byte a cell */
    /* From so many rows, it is quicker to decode all of a chunk's. */
    DECODE_ALL_FROM_ROWS = 256,
    TREES_A_STEP = 16
};

/* The chunks of one segment. */
typedef struct {
    const mapped_chunks *mapped;
    size_t first, count, trees;
    size_table *table;
} segment_chunks;

void size_table_free(size_table *table) {
    memory_free(table->counted);
}

static size_t count_leaves(const segment_chunks *s) {
    size_t highest = 0;
    for (size_t i = 0; i < s->count; i++) {
        leaf_chunk chunk = mapped_chunk_at(s->mapped, s->first + i);
        for (size_t tree = 0; tree < s->trees; tree++) {
            highest = max_size(highest, chunk_highest_leaf(chunk, tree));
        }
    }
    return highest + 1;
}

static status make_if_small(task *t, const segment_chunks *s) {
    size_table *table = s->table;
    table->leaf_count = table->leaf_count ? table->leaf_count : count_leaves(s);
    size_t bytes = s->count * LEAF_PLANE_BYTES + s->trees * table->leaf_count * sizeof(uint32_t);
    if (table->leaf_count > s->count * LEAF_CHUNK_ROWS / LEAST_ROWS_A_LEAF ||
        !leaf_lists_can_afford(bytes)) {
        return STATUS_OK;
    }
    if (!(table->counted = memory_allocate_zeroed(bytes, 1))) {
        return fail_memory(t);
    }
    table->sizes = (uint32_t *)(table->counted + s->count * LEAF_PLANE_WORDS);
    table->bytes = bytes;
    return STATUS_OK;
}

/* The rows of one chunk that join the sizes, or leave them. */
typedef struct {
    size_table *table;
    leaf_chunk chunk;
    size_t count;
    uint16_t rows[LEAF_CHUNK_ROWS];
    int8_t changes[LEAF_CHUNK_ROWS];
} recount;

static void recount_tree(const recount *r, size_t tree) {
    size_t leaf_count = r->table->leaf_count;
    uint32_t *sizes = r->table->sizes + tree * leaf_count;
    uint32_t leaves[LEAF_CHUNK_ROWS];
    bool decodes_all = r->count >= DECODE_ALL_FROM_ROWS;
    if (decodes_all) {
        chunk_read_tree(r->chunk, tree, leaves);
    }
    for (size_t i = 0; i < r->count; i++) {
        size_t row = r->rows[i];
        uint32_t leaf = decodes_all ? leaves[row] : chunk_read_cell(r->chunk, tree, row);
        /* A damaged chunk can hold any pattern. */
        if (leaf < leaf_count) {
            sizes[leaf] += (uint32_t)r->changes[i];
        }
    }
}

static void recount_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const recount *r = context;
    size_t end = min_size((index + 1) * TREES_A_STEP, r->chunk.trees);
    for (size_t tree = index * TREES_A_STEP; tree < end; tree++) {
        recount_tree(r, tree);
    }
}

/* Whole chunks at a time, so that after a cancel the next call goes on from there. */
static status update(task *t, const segment_chunks *s, const uint64_t *live) {
    uint64_t *counted = s->table->counted;
    for (size_t i = 0; i < s->count; i++, live += LEAF_PLANE_WORDS, counted += LEAF_PLANE_WORDS) {
        if (memcmp(live, counted, LEAF_PLANE_BYTES) == 0) {
            continue;
        }
        TRY(task_check(t));
        recount r = {.table = s->table, .chunk = mapped_chunk_at(s->mapped, s->first + i)};
        for (size_t row = 0; row < LEAF_CHUNK_ROWS; row++) {
            r.rows[r.count] = (uint16_t)row;
            r.changes[r.count] = (int8_t)(bitmap_get(live, row) - bitmap_get(counted, row));
            r.count += r.changes[r.count] != 0;
        }
        parallel_for(t, divide_up(s->trees, TREES_A_STEP), recount_step, &r);
        memcpy(counted, live, LEAF_PLANE_BYTES);
    }
    return STATUS_OK;
}

/* Under the table's lock. `rows` begins at the segment's first. */
static status add_segment(task *t, const segment_chunks *s, const leaf_scan *scan, uint64_t *rows,
                          uint64_t *sizes) {
    const size_table *table = s->table;
    TRY(table->sizes ? STATUS_OK : make_if_small(t, s));
    if (!table->sizes) {
        return STATUS_OK;
    }
    TRY(update(t, s, rows));
    for (size_t query = 0, i = 0; query < scan->query_count; query++) {
        for (size_t tree = 0; tree < s->trees; tree++, i++) {
            uint32_t leaf = scan->leaves[i];
            sizes[i] +=
                leaf < table->leaf_count ? table->sizes[tree * table->leaf_count + leaf] : 0;
        }
    }
    memset(rows, 0, s->count * LEAF_PLANE_BYTES);
    return STATUS_OK;
}

status size_tables_add(task *t, const mapped_chunks *mapped, const leaf_scan *scan, uint64_t *rows,
                       uint64_t *sizes) {
    segment_chunks s = {.mapped = mapped, .trees = scan->trees};
    for (; s.first < mapped->count; s.first += s.count) {
        s.table = mapped_size_table(mapped, s.first, &s.count);
        pthread_mutex_lock(&s.table->lock);
        status result = add_segment(t, &s, scan, rows + s.first * LEAF_PLANE_WORDS, sizes);
        pthread_mutex_unlock(&s.table->lock);
        TRY(result);
    }
    return STATUS_OK;
}

size_t size_tables_bytes(const mapped_chunks *mapped) {
    size_t bytes = 0;
    for (size_t first = 0, count = 0; first < mapped->count; first += count) {
        bytes += mapped_size_table(mapped, first, &count)->bytes;
    }
    return bytes;
}
