/* The vector_kind of leaf rows. New rows gather in a plain tail, which is sealed when it fills. */
#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "core/vectors/leaf/listing.h"
#include "core/vectors/leaf/size_table.h"
#include "core/vectors/leaf/view.h"

/* Shared by a table and all its views. */
typedef struct {
    atomic_size_t holders;
    compute *compute;
    uint64_t id;
    mapped_chunks mapped;
    chunk_store *chunks;
} shared_rows;

/* Shared with the views taken while it was the table's. It never moves: a larger one replaces it.
 */
typedef struct {
    atomic_size_t holders;
    uint64_t id;
    size_t capacity; /* in rows */
    uint32_t *cells;
} plain_rows;

typedef struct {
    vector_table base;
    size_t trees;
    shared_rows *sealed;
    plain_rows *tail; /* NULL if it is empty, or still sealed after a truncation */
} leaf_table;

typedef struct {
    leaf_view view;
    shared_rows *sealed;
    plain_rows *tail;
} held_view;

static void release_sealed(shared_rows *sealed) {
    if (atomic_fetch_sub(&sealed->holders, 1) == 1) {
        chunk_list chunks = chunk_store_list(sealed->chunks);
        for (size_t i = 0; i < chunks.count; i++) {
            compute_forget_block(sealed->compute, chunks.blocks[i].id);
        }
        chunk_store_destroy(sealed->chunks);
        mapped_chunks_free(&sealed->mapped);
        memory_free(sealed);
    }
}

static void release_tail(const shared_rows *sealed, plain_rows *tail) {
    if (tail && atomic_fetch_sub(&tail->holders, 1) == 1) {
        compute_forget_block(sealed->compute, tail->id);
        memory_free(tail->cells);
        memory_free(tail);
    }
}

static void replace_tail(leaf_table *table, plain_rows *tail) {
    release_tail(table->sealed, table->tail);
    table->tail = tail;
}

static status prepare(task *t, const vector_spec *spec, matrix *rows, size_t *bad_row) {
    if (rows->rows > 0 && rows->columns != spec->size) {
        *bad_row = 0;
        return fail(t, STATUS_INVALID, "expected %zu leaves, one for each tree, got %zu",
                    spec->size, rows->columns);
    }
    return STATUS_OK;
}

static status create_empty(task *t, const vector_spec *spec, uint64_t id, vector_table **out) {
    if (spec->size >> LEAF_MOST_COUNT_BITS) {
        return fail(t, STATUS_INVALID, "size: expected fewer than %d trees, got %zu",
                    1 << LEAF_MOST_COUNT_BITS, spec->size);
    }
    chunk_store *chunks = NULL;
    TRY(chunk_store_create(t, spec->size, id, &chunks));
    leaf_table *table = memory_allocate(1, sizeof *table);
    shared_rows *sealed = memory_allocate(1, sizeof *sealed);
    if (!table || !sealed) {
        memory_free(table);
        memory_free(sealed);
        chunk_store_destroy(chunks);
        return fail_memory(t);
    }
    *sealed =
        (shared_rows){.holders = 1, .compute = t->runtime->compute, .id = id, .chunks = chunks};
    *table = (leaf_table){.base.kind = &leaf_vectors, .trees = spec->size, .sealed = sealed};
    *out = &table->base;
    return STATUS_OK;
}

static void destroy(vector_table *base) {
    leaf_table *table = (leaf_table *)base;
    replace_tail(table, NULL);
    release_sealed(table->sealed);
    memory_free(table);
}

static status create(task *t, const vector_spec *spec, vector_table **out) {
    return create_empty(t, spec, compute_new_id(), out);
}

static status create_over(task *t, const vector_spec *spec, sealed_rows sealed,
                          vector_table **out) {
    vector_table *base = NULL;
    TRY(create_empty(t, spec, sealed.owner, &base));
    mapped_chunks *mapped = &((leaf_table *)base)->sealed->mapped;
    status result = mapped_chunks_join(t, sealed, mapped);
    if (result != STATUS_OK) {
        destroy(base);
        return result;
    }
    base->rows = mapped->count * LEAF_CHUNK_ROWS;
    *out = base;
    return STATUS_OK;
}

/* Of the rows after the segments'. */
static size_t heap_rows(const leaf_table *table, size_t rows) {
    return rows - table->sealed->mapped.count * LEAF_CHUNK_ROWS;
}

/* Makes room for `more` rows in the tail. A truncation cannot fail, so one that ends inside a chunk
 * leaves it sealed, and its first rows are brought back here. */
static status open_tail(task *t, leaf_table *table, size_t more) {
    size_t used = table->base.rows % LEAF_CHUNK_ROWS;
    size_t capacity = table->tail ? table->tail->capacity : 0;
    if (table->tail && used + more <= capacity) {
        return STATUS_OK;
    }
    /* Beside several chunks, a whole tail is small, and saves the copying. */
    capacity = min_size(
        max_size(used + more, max_size(2 * capacity, heap_rows(table, table->base.rows) / 8)),
        LEAF_CHUNK_ROWS);
    plain_rows *tail = memory_allocate(1, sizeof *tail);
    uint32_t *cells = memory_allocate(capacity * table->trees, sizeof *cells);
    if (!tail || !cells) {
        memory_free(tail);
        memory_free(cells);
        return fail_memory(t);
    }
    *tail =
        (plain_rows){.holders = 1, .id = compute_new_id(), .capacity = capacity, .cells = cells};
    if (table->tail) {
        memcpy(cells, table->tail->cells, used * table->trees * sizeof *cells);
    } else {
        chunk_list chunks = chunk_store_list(table->sealed->chunks);
        size_t whole = heap_rows(table, table->base.rows) / LEAF_CHUNK_ROWS;
        if (used > 0) {
            chunk_read(chunk_at(&chunks, whole), 0, used, cells);
        }
        chunk_store_truncate(table->sealed->chunks, whole);
    }
    replace_tail(table, tail);
    return STATUS_OK;
}

static void truncate_table(vector_table *base, size_t rows) {
    leaf_table *table = (leaf_table *)base;
    if (rows >= base->rows) {
        return;
    }
    if (!table->tail || rows / LEAF_CHUNK_ROWS != base->rows / LEAF_CHUNK_ROWS) {
        replace_tail(table, NULL);
        chunk_store_truncate(table->sealed->chunks,
                             divide_up(heap_rows(table, rows), LEAF_CHUNK_ROWS));
    }
    base->rows = rows;
}

/* No more rows than complete the chunk. */
static status append_within_chunk(task *t, leaf_table *table, const uint32_t *cells, size_t rows) {
    size_t used = table->base.rows % LEAF_CHUNK_ROWS;
    if (rows < LEAF_CHUNK_ROWS) {
        TRY(open_tail(t, table, rows));
        memcpy(table->tail->cells + used * table->trees, cells,
               rows * table->trees * sizeof *cells);
        cells = table->tail->cells;
    }
    if (used + rows == LEAF_CHUNK_ROWS) {
        TRY(chunk_store_seal(t, table->sealed->chunks, cells));
        replace_tail(table, NULL);
    }
    table->base.rows += rows;
    return STATUS_OK;
}

static status append(task *t, vector_table *base, const void *cells, size_t rows) {
    leaf_table *table = (leaf_table *)base;
    size_t before = base->rows;
    for (size_t done = 0; done < rows; done = base->rows - before) {
        size_t count = min_size(rows - done, LEAF_CHUNK_ROWS - base->rows % LEAF_CHUNK_ROWS);
        status outcome =
            append_within_chunk(t, table, (const uint32_t *)cells + done * table->trees, count);
        if (outcome != STATUS_OK) {
            truncate_table(base, before);
            return outcome;
        }
    }
    return STATUS_OK;
}

static status take_view(task *t, vector_table *base, vector_view **out) {
    leaf_table *table = (leaf_table *)base;
    if (base->rows % LEAF_CHUNK_ROWS != 0) {
        TRY(open_tail(t, table, 0));
    }
    held_view *held = memory_allocate_zeroed(1, sizeof *held);
    if (!held) {
        return fail_memory(t);
    }
    held->sealed = table->sealed;
    held->sealed->holders++;
    held->view.base =
        (vector_view){&leaf_vectors, held->sealed->id, DISTANCE_LEAF, table->trees, base->rows};
    held->view.mapped = &held->sealed->mapped;
    held->view.chunks = chunk_store_list(held->sealed->chunks);
    if (base->rows % LEAF_CHUNK_ROWS != 0) {
        size_t row_bytes = table->trees * sizeof(uint32_t);
        held->tail = table->tail;
        held->tail->holders++;
        held->view.tail = (block){.id = held->tail->id,
                                  .owner = held->sealed->id,
                                  .data = held->tail->cells,
                                  .bytes = base->rows % LEAF_CHUNK_ROWS * row_bytes,
                                  .capacity = held->tail->capacity * row_bytes};
    }
    *out = &held->view.base;
    return STATUS_OK;
}

static void release_view(vector_view *view) {
    held_view *held = (held_view *)view;
    release_tail(held->sealed, held->tail);
    release_sealed(held->sealed);
    memory_free(held);
}

static void read_rows(const vector_view *base, size_t first_row, size_t rows, void *cells) {
    const leaf_view *view = (const leaf_view *)base;
    const mapped_chunks *mapped = view->mapped;
    for (size_t done = 0, count = 0; done < rows; done += count) {
        size_t chunk = (first_row + done) / LEAF_CHUNK_ROWS;
        size_t first = (first_row + done) % LEAF_CHUNK_ROWS;
        uint32_t *leaves = (uint32_t *)cells + done * base->size;
        count = min_size(rows - done, LEAF_CHUNK_ROWS - first);
        if (chunk < mapped->count) {
            mapped_chunks_read(mapped, chunk, first, count, leaves);
        } else if (chunk - mapped->count < view->chunks.count) {
            chunk_read(chunk_at(&view->chunks, chunk - mapped->count), first, count, leaves);
        } else {
            memcpy(leaves, (const uint32_t *)view->tail.data + first * base->size,
                   count * base->size * sizeof *leaves);
        }
    }
}

static size_t host_bytes(const vector_view *base) {
    const leaf_view *view = (const leaf_view *)base;
    return view->mapped->bytes + listing_bytes(view->mapped) + size_tables_bytes(view->mapped) +
           view->chunks.bytes + view->tail.capacity;
}

static void warm(task *t, const vector_view *base) {
    const leaf_view *view = (const leaf_view *)base;
    if (mapped_chunks_verify(t, view->mapped, 0, view->mapped->count) == STATUS_OK) {
        compute_warm(t, view->mapped->blocks, view->mapped->count);
    }
    compute_warm(t, view->chunks.blocks, view->chunks.count);
    compute_warm(t, &view->tail, view->tail.bytes > 0);
}

const vector_kind leaf_vectors = {
    .cells = NUMBERS_LEAF,
    .prepare = prepare,
    .create = create,
    .create_over = create_over,
    .destroy = destroy,
    .append = append,
    .truncate = truncate_table,
    .view = take_view,
    .release = release_view,
    .read = read_rows,
    .host_bytes = host_bytes,
    .warm = warm,
    .top = leaf_search_top,
    .scores = leaf_search_scores,
    .scores_call = leaf_scores_call,
    .part_step = leaf_part_step,
    .pads_parts = true,
    .create_writer = leaf_create_writer,
    .destroy_writer = leaf_destroy_writer,
    .write_rows = leaf_write_rows,
    .end_part = leaf_end_part,
    .open_part = leaf_open_part,
    .close_part = leaf_close_part,
};
