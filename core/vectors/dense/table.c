/* Dense rows in chunks. A table grows by an eighth, up to the end of a chunk: the last chunk of a
 * small table is replaced by a larger one, and a large table adds chunks whole. The int8 copy is
 * centred afresh whenever the first chunk is replaced. */
#include "core/vectors/dense/table.h"

#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/compute/crossovers.h"
#include "core/vectors/dense/codes.h"

enum { CHUNK_BYTES = 16 << 20, LEAST_SHIFT = 8, MOST_SHIFT = 16, STEP_PANELS = 8 };

/* The list of chunks, and the frame. Views share it, so a table that needs more makes another. */
typedef struct dense_shelf {
    atomic_size_t references;
    size_t capacity; /* rows */
    dense_frame frame;
    float *frame_room;
    size_t count;
    dense_chunk *chunks[];
} shelf;

typedef struct {
    vector_table base;
    dense_view whole; /* of every row; its shelf is NULL until the first append */
} dense_table;

static void release_chunk(dense_chunk *chunk) {
    if (atomic_fetch_sub(&chunk->references, 1) > 1) {
        return;
    }
    if (chunk->compute) {
        compute_forget_block(chunk->compute, chunk->cells_id);
        compute_forget_block(chunk->compute, chunk->panels_id);
    }
    memory_free(chunk->cells);
    memory_free(chunk->panels);
    memory_free(chunk);
}

static void release_shelf(shelf *s) {
    if (!s || atomic_fetch_sub(&s->references, 1) > 1) {
        return;
    }
    for (size_t i = 0; i < s->count; i++) {
        release_chunk(s->chunks[i]);
    }
    memory_free(s->frame_room);
    memory_free(s);
}

static bool is_coded(const dense_layout *layout, size_t capacity) {
    return capacity >= DENSE_LEAST_CODED_ROWS && layout->size <= DENSE_MOST_CODED_SIZE;
}

/* Rows from `row` that are in one chunk, up to `most`. */
static size_t run_length(const dense_layout *layout, size_t row, size_t most) {
    size_t chunk_rows = (size_t)1 << layout->chunk_shift;
    return min_size(most, chunk_rows - row % chunk_rows);
}

static bool add_chunk(const task *t, const dense_layout *layout, shelf *s) {
    dense_chunk *chunk = memory_allocate(1, sizeof *chunk);
    if (!chunk) {
        return false;
    }
    size_t first_row = s->count << layout->chunk_shift;
    *chunk = (dense_chunk){.capacity = run_length(layout, first_row, s->capacity - first_row),
                           .cells_id = compute_new_id(),
                           .panels_id = compute_new_id(),
                           .references = 1,
                           .compute = t->runtime->compute};
    s->chunks[s->count++] = chunk;
    chunk->cells = memory_allocate(chunk->capacity, layout->size * sizeof(float));
    if (!chunk->cells || !is_coded(layout, s->capacity)) {
        return chunk->cells != NULL;
    }
    chunk->panels = memory_allocate(chunk->capacity / PANEL_ROWS, layout->panel_bytes);
    return chunk->panels != NULL;
}

static void share_chunks(const dense_view *old, size_t count, shelf *s) {
    for (; s->count < count; s->count++) {
        s->chunks[s->count] = old->chunks[s->count];
        atomic_fetch_add(&s->chunks[s->count]->references, 1);
    }
    if (is_coded(&old->layout, s->capacity)) {
        size_t size = old->layout.size;
        s->frame = *old->frame;
        s->frame.centre = memcpy(s->frame_room, old->frame->centre, 2 * size * sizeof(float));
        s->frame.direction = s->frame_room + size;
    }
}

/* It begins with the first `kept` chunks of the old view. */
static shelf *create_shelf(const task *t, const dense_view *old, size_t kept, size_t capacity) {
    const dense_layout *layout = &old->layout;
    size_t count = divide_up(capacity, (size_t)1 << layout->chunk_shift);
    shelf *s = memory_allocate_zeroed(1, sizeof *s + count * sizeof s->chunks[0]);
    if (!s) {
        return NULL;
    }
    s->references = 1;
    s->capacity = capacity;
    size_t frame_floats = is_coded(layout, capacity) ? 2 * layout->size : 0;
    s->frame_room = memory_allocate(frame_floats, sizeof(float));
    bool complete = s->frame_room != NULL;
    if (complete && kept > 0) {
        share_chunks(old, kept, s);
    }
    while (complete && s->count < count) {
        complete = add_chunk(t, layout, s);
    }
    if (!complete) {
        release_shelf(s);
        return NULL;
    }
    return s;
}

static void set_rows(dense_table *table, size_t rows) {
    dense_layout *layout = &table->whole.layout;
    const shelf *s = table->whole.shelf;
    table->base.rows = table->whole.base.rows = layout->rows = rows;
    layout->coded_rows = s && s->chunks[0]->panels ? rows - rows % PANEL_ROWS : 0;
    layout->chunk_count = divide_up(rows, (size_t)1 << layout->chunk_shift);
}

/* Rows from *first_moved on are then in new chunks, which have no codes yet. */
static status grow(task *t, dense_view *whole, size_t rows, size_t *first_moved) {
    size_t shift = whole->layout.chunk_shift;
    size_t capacity = whole->shelf ? whole->shelf->capacity : 0;
    size_t kept = capacity >> shift;
    size_t wanted = max_size(rows, capacity + capacity / 8);
    shelf *s = create_shelf(t, whole, kept, min_size(wanted, round_up(rows, (size_t)1 << shift)));
    if (!s) {
        return fail_memory(t);
    }
    *first_moved = kept << shift;
    if (whole->base.rows > *first_moved) {
        dense_read(&whole->base, *first_moved, whole->base.rows - *first_moved,
                   s->chunks[kept]->cells);
    }
    release_shelf(whole->shelf);
    whole->shelf = s;
    whole->chunks = s->chunks;
    whole->frame = &s->frame;
    return STATUS_OK;
}

typedef struct {
    instruction_set isa;
    const dense_view *view;
    size_t first_row;
} panel_coding;

static void code_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const panel_coding *coding = context;
    const dense_layout *layout = &coding->view->layout;
    size_t first = coding->first_row + index * STEP_PANELS * PANEL_ROWS;
    size_t end = min_size(first + STEP_PANELS * PANEL_ROWS, layout->coded_rows);
    for (size_t row = first; row < end; row += PANEL_ROWS) {
        size_t chunk = row >> layout->chunk_shift;
        size_t panel = (row - (chunk << layout->chunk_shift)) / PANEL_ROWS;
        void *bytes = coding->view->chunks[chunk]->panels + panel * layout->panel_bytes;
        dense_code_panel(coding->isa, coding->view, row, bytes);
    }
}

status dense_append(task *t, vector_table *base, const void *cells, size_t rows) {
    dense_table *table = (dense_table *)base;
    dense_view *whole = &table->whole;
    const dense_layout *layout = &whole->layout;
    size_t first = base->rows;
    if (rows >= UINT32_MAX - first) {
        return fail(t, STATUS_TOO_LARGE, "a vector can have at most %u rows", UINT32_MAX - 1);
    }
    size_t first_moved = SIZE_MAX;
    if (first + rows > (whole->shelf ? whole->shelf->capacity : 0)) {
        TRY(grow(t, whole, first + rows, &first_moved));
    }
    panel_coding coding = {t->runtime->isa, whole, min_size(first_moved, layout->coded_rows)};
    for (size_t done = 0; done < rows;) {
        size_t run = run_length(layout, first + done, rows - done);
        memcpy((float *)dense_row(&whole->base, first + done),
               (const float *)cells + done * layout->size, run * layout->size * sizeof(float));
        done += run;
    }
    set_rows(table, first + rows);
    if (first_moved == 0 && is_coded(layout, whole->shelf->capacity)) {
        dense_choose_frame(coding.isa, &whole->base, whole->shelf->frame_room,
                           &whole->shelf->frame);
    }
    parallel_for(t, divide_up(layout->coded_rows - coding.first_row, STEP_PANELS * PANEL_ROWS),
                 code_step, &coding);
    return STATUS_OK;
}

status dense_create_chunked(task *t, const vector_spec *spec, size_t chunk_shift,
                            vector_table **out) {
    dense_table *table = memory_allocate_zeroed(1, sizeof *table);
    if (!table) {
        return fail_memory(t);
    }
    size_t quads = divide_up(spec->size, QUAD);
    table->base.kind = &dense_vectors;
    table->whole.base =
        (vector_view){&dense_vectors, compute_new_id(), spec->distance, spec->size, 0};
    table->whole.layout =
        (dense_layout){.formula = metric_of(spec->distance)->formula,
                       .size = spec->size,
                       .quads = quads,
                       .panel_bytes = sizeof(dense_panel) + quads * PANEL_QUAD_BYTES,
                       .chunk_shift = chunk_shift};
    *out = &table->base;
    return STATUS_OK;
}

status dense_create(task *t, const vector_spec *spec, vector_table **out) {
    size_t shift = MOST_SHIFT;
    while (shift > LEAST_SHIFT && spec->size * sizeof(float) > (size_t)CHUNK_BYTES >> shift) {
        shift--;
    }
    return dense_create_chunked(t, spec, shift, out);
}

void dense_destroy(vector_table *base) {
    if (base) {
        release_shelf(((dense_table *)base)->whole.shelf);
        memory_free(base);
    }
}

void dense_truncate(vector_table *base, size_t rows) {
    set_rows((dense_table *)base, min_size(rows, base->rows));
}

status dense_take_view(task *t, vector_table *base, vector_view **out) {
    dense_view *view = memory_allocate(1, sizeof *view);
    if (!view) {
        return fail_memory(t);
    }
    *view = ((dense_table *)base)->whole;
    if (view->shelf) {
        atomic_fetch_add(&view->shelf->references, 1);
    }
    *out = &view->base;
    return STATUS_OK;
}

void dense_release(vector_view *view) {
    if (view) {
        release_shelf(dense_view_of(view)->shelf);
        memory_free(view);
    }
}

void dense_read(const vector_view *view, size_t first_row, size_t rows, void *cells) {
    for (size_t done = 0; done < rows;) {
        size_t run = run_length(&dense_view_of(view)->layout, first_row + done, rows - done);
        memcpy((float *)cells + done * view->size, dense_row(view, first_row + done),
               run * view->size * sizeof(float));
        done += run;
    }
}

size_t dense_host_bytes(const vector_view *view) {
    const dense_view *dense = dense_view_of(view);
    size_t capacity = dense->shelf ? dense->shelf->capacity : 0;
    size_t panels = is_coded(&dense->layout, capacity) ? capacity / PANEL_ROWS : 0;
    return capacity * view->size * sizeof(float) + panels * dense->layout.panel_bytes;
}
