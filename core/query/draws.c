/* The two vectors number their rows apart, so the counts are copied, a byte each. The copy is
 * cached, and after a write only the chunks whose points have changed are made again. */
#include "core/query/draws.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/segment/cache.h"

enum { ROWS_A_READ = 64 };

/* Never changed once it is filled. It is not in the cache, and only counts its holders that way. */
typedef struct {
    cache_entry entry;
    compute *compute;
    block block;
    uint32_t sources[LEAF_CHUNK_ROWS]; /* each row's in the vector of counts, or NO_ROW */
    uint8_t draws[];
} draws_chunk;

typedef struct {
    cache_entry entry;
    pthread_mutex_t lock;
    uint64_t snapshot; /* whose rows the chunks are for; zero if a change was left unfinished */
    draws_chunk **chunks;
    size_t count;
} draws_table;

static void destroy_chunk(cache_entry *entry) {
    draws_chunk *chunk = (draws_chunk *)entry;
    /* The GPU evicts the copy of a reclaimed chunk in its own time. */
    if (!entry->is_reclaimed) {
        compute_forget_block(chunk->compute, chunk->block.id);
    }
    memory_free(chunk);
}

static void destroy_table(cache_entry *entry) {
    draws_table *table = (draws_table *)entry;
    for (size_t i = 0; i < table->count; i++) {
        if (table->chunks[i]) {
            table->chunks[i]->entry.is_reclaimed = entry->is_reclaimed;
            cache_release(table->chunks[i]);
        }
    }
    pthread_mutex_destroy(&table->lock);
    memory_free(table->chunks);
    memory_free(table);
}

static status find_table(task *t, const vector_field *field, const vector_field *bag,
                         draws_table **out) {
    cache *shared = snapshot_masks(field->snapshot);
    uint64_t parts[] = {field->index, bag->index};
    XXH128_hash_t name = XXH3_128bits(parts, sizeof parts);
    cache_entry *entry = NULL;
    TRY(cache_find(t, shared, name, &entry));
    if (!entry) {
        draws_table *table = memory_allocate(1, sizeof *table);
        if (!table) {
            return fail_memory(t);
        }
        *table = (draws_table){{.name = name, .destroy = destroy_table},
                               .lock = PTHREAD_MUTEX_INITIALIZER};
        entry = &table->entry;
        TRY(cache_add(t, shared, &entry));
    }
    *out = (draws_table *)entry;
    return STATUS_OK;
}

typedef struct {
    const vector_field *field, *bag;
    row_mask live;
    draws_table *table;
} update;

static void find_sources(const update *u, size_t first_row, uint32_t *sources) {
    const snapshot *s = u->field->snapshot;
    for (size_t row = first_row; row < first_row + LEAF_CHUNK_ROWS; row++) {
        bool is_live =
            row < u->field->view->rows && (!u->live.bits || bitmap_get(u->live.bits, row));
        sources[row - first_row] =
            is_live
                ? snapshot_row_of_slot(s, u->bag, snapshot_slot_of_row(s, u->field, (uint32_t)row))
                : NO_ROW;
    }
}

typedef union {
    uint32_t whole;
    float real;
} count_cell;

/* Some consecutive rows of counts become columns, from `draws` on. */
static status copy_counts(task *t, const vector_field *bag, uint32_t first, size_t rows,
                          count_cell *cells, uint8_t *draws) {
    size_t trees = bag->spec.size;
    bool is_whole = bag->view->kind->cells == NUMBERS_LEAF;
    bag->view->kind->read(bag->view, first, rows, cells);
    for (size_t tree = 0; tree < trees; tree++) {
        for (size_t row = 0; row < rows; row++) {
            count_cell cell = cells[row * trees + tree];
            float count = is_whole ? (float)cell.whole : cell.real;
            if (!(count >= 0 && count <= UINT8_MAX) || count != (float)(uint8_t)count) {
                char id[POINT_ID_TEXT_BYTES];
                uint32_t slot = snapshot_slot_of_row(bag->snapshot, bag, first + (uint32_t)row);
                return fail(
                    t, STATUS_INVALID,
                    "point %s, tree %zu: expected a whole number of draws from 0 to %d, got %.9g",
                    point_id_format(snapshot_point_id(bag->snapshot, slot), id), tree, UINT8_MAX,
                    count);
            }
            draws[tree * LEAF_CHUNK_ROWS + row] = (uint8_t)count;
        }
    }
    return STATUS_OK;
}

static status fill_chunk(task *t, const vector_field *bag, draws_chunk *chunk) {
    const uint32_t *sources = chunk->sources;
    count_cell *cells = NULL;
    TRY(TASK_RESERVE(t, cells, ROWS_A_READ * bag->spec.size));
    for (size_t row = 0, rows = 1; row < LEAF_CHUNK_ROWS; row += rows, rows = 1) {
        if (sources[row] != NO_ROW) {
            while (rows < min_size(ROWS_A_READ, LEAF_CHUNK_ROWS - row) &&
                   sources[row + rows] == sources[row] + rows) {
                rows++;
            }
            TRY(copy_counts(t, bag, sources[row], rows, cells, chunk->draws + row));
        }
    }
    return STATUS_OK;
}

static status update_chunk(task *t, void *context, size_t index) {
    const update *u = context;
    draws_chunk *old = u->table->chunks[index];
    uint32_t sources[LEAF_CHUNK_ROWS];
    TRY(task_check(t));
    find_sources(u, index * LEAF_CHUNK_ROWS, sources);
    if (old && memcmp(old->sources, sources, sizeof sources) == 0) {
        return STATUS_OK;
    }
    size_t bytes = u->field->spec.size * LEAF_CHUNK_ROWS;
    draws_chunk *made = memory_allocate_zeroed(1, sizeof *made + bytes);
    if (!made) {
        return fail_memory(t);
    }
    made->entry = (cache_entry){.destroy = destroy_chunk, .holders = 1};
    made->compute = t->runtime->compute;
    made->block = (block){compute_new_id(), u->field->view->table_id, made->draws, .bytes = bytes};
    memcpy(made->sources, sources, sizeof sources);
    status result = fill_chunk(t, u->bag, made);
    draws_chunk *dropped = result == STATUS_OK ? old : made;
    u->table->chunks[index] = result == STATUS_OK ? made : old;
    if (dropped) {
        cache_release(dropped);
    }
    return result;
}

static status update_table(task *t, update *u, size_t count) {
    draws_table *table = u->table;
    table->snapshot = 0;
    if (count > table->count) {
        draws_chunk **chunks = memory_resize(table->chunks, count, sizeof(draws_chunk *));
        if (!chunks) {
            return fail_memory(t);
        }
        memset(chunks + table->count, 0, (count - table->count) * sizeof(draws_chunk *));
        table->chunks = chunks;
        table->count = count;
        table->entry.bytes = count * (sizeof(draws_chunk) + u->field->spec.size * LEAF_CHUNK_ROWS);
    }
    TRY(parallel_tasks(t, count, update_chunk, u));
    table->snapshot = snapshot_id(u->field->snapshot);
    return STATUS_OK;
}

/* The task holds each chunk, since a query on another snapshot may replace it. */
static status hold_chunks(task *t, update *u, const block **out) {
    size_t count = divide_up(u->field->view->rows, LEAF_CHUNK_ROWS);
    block *blocks = NULL;
    TRY(u->table->snapshot == snapshot_id(u->field->snapshot) ? STATUS_OK
                                                              : update_table(t, u, count));
    TRY(TASK_RESERVE(t, blocks, count));
    for (size_t i = 0; i < count; i++) {
        draws_chunk *chunk = u->table->chunks[i];
        chunk->entry.holders++;
        TRY(task_defer(t, cache_release, chunk));
        blocks[i] = chunk->block;
    }
    *out = blocks;
    return STATUS_OK;
}

static status check_bag(task *t, const vector_field *field, const vector_field *bag) {
    if (bag == field) {
        return fail(t, STATUS_INVALID,
                    "expected another vector than the one that holds the leaves");
    }
    if (bag->spec.size != field->spec.size) {
        return fail(t, STATUS_INVALID,
                    "expected a vector of size %zu, one count for each tree, got %zu",
                    field->spec.size, bag->spec.size);
    }
    if (metric_of(bag->spec.distance)->is_normalised) {
        return fail(t, STATUS_INVALID,
                    "a %s vector is stored at length 1, so it holds no counts; make it Leaf",
                    distance_name(bag->spec.distance));
    }
    return STATUS_OK;
}

status draws_find(task *t, const vector_field *field, const char *in_bag, const block **out) {
    update u = {.field = field};
    TRY(snapshot_field(t, field->snapshot, in_bag, &u.bag));
    u.bag = u.bag->held;
    TRY(check_bag(t, field, u.bag));
    TRY(snapshot_live_rows(t, field->snapshot, field, &u.live));
    TRY(find_table(t, field, u.bag, &u.table));
    pthread_mutex_lock(&u.table->lock);
    status result = hold_chunks(t, &u, out);
    pthread_mutex_unlock(&u.table->lock);
    return result;
}
