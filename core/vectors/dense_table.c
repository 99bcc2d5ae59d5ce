/* Dense rows in chunks. The first chunk grows by being replaced, so that a small table stays small,
 * and each replacement centres the int8 copy afresh. Later chunks are allocated whole. */
#include "core/vectors/dense_table.h"

#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/compute/crossovers/dense.h"
#include "core/vectors/dense_codes.h"

enum { CHUNK_BYTES = 16 << 20, LEAST_SHIFT = 8, MOST_SHIFT = 16, STEP_PANELS = 8 };

/* The list of chunks, and the frame. Views share it, so a table that needs more makes another. */
typedef struct dense_shelf {
    atomic_size_t references;
    size_t capacity; /* rows */
    size_t bytes;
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

static bool add_chunk(const task *t, const dense_layout *layout, shelf *s, size_t capacity) {
    dense_chunk *chunk = memory_allocate(1, sizeof *chunk);
    if (!chunk) {
        return false;
    }
    *chunk = (dense_chunk){.capacity = capacity,
                           .cells_id = compute_new_id(),
                           .panels_id = compute_new_id(),
                           .references = 1,
                           .compute = t->runtime->compute};
    s->chunks[s->count++] = chunk;
    s->capacity += capacity;
    s->bytes += capacity * layout->size * sizeof(float);
    chunk->cells = memory_allocate(capacity, layout->size * sizeof(float));
    if (!chunk->cells || !is_coded(layout, capacity)) {
        return chunk->cells != NULL;
    }
    s->bytes += capacity / PANEL_ROWS * layout->panel_bytes;
    chunk->panels = memory_allocate(capacity / PANEL_ROWS, layout->panel_bytes);
    return chunk->panels != NULL;
}

static void share_shelf(const shelf *old, size_t size, shelf *s) {
    for (; s->count < old->count; s->count++) {
        s->chunks[s->count] = old->chunks[s->count];
        atomic_fetch_add(&s->chunks[s->count]->references, 1);
    }
    s->capacity = old->capacity;
    s->bytes = old->bytes;
    s->frame = old->frame;
    s->frame.centre = memcpy(s->frame_room, old->frame_room, 2 * size * sizeof(float));
    s->frame.direction = s->frame_room + size;
}

/* A shelf with room for `rows`. With `kept`, it begins with the chunks of that one. */
static shelf *create_shelf(const task *t, const dense_layout *layout, const shelf *kept,
                           size_t rows) {
    size_t chunk_rows = min_size(rows, (size_t)1 << layout->chunk_shift);
    size_t count = divide_up(rows, chunk_rows);
    shelf *s = memory_allocate_zeroed(1, sizeof *s + count * sizeof s->chunks[0]);
    if (!s) {
        return NULL;
    }
    s->references = 1;
    size_t frame_floats = kept || is_coded(layout, chunk_rows) ? 2 * layout->size : 0;
    s->frame_room = memory_allocate(frame_floats, sizeof(float));
    bool complete = s->frame_room != NULL;
    if (complete && kept) {
        share_shelf(kept, layout->size, s);
    }
    while (complete && s->count < count) {
        complete = add_chunk(t, layout, s, chunk_rows);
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

/* Sets *replaced if the rows moved to a new first chunk, which has neither a frame nor codes. */
static status make_room(task *t, dense_table *table, size_t rows, bool *replaced) {
    dense_view *whole = &table->whole;
    shelf *old = whole->shelf;
    size_t capacity = old ? old->capacity : 0;
    if (rows <= capacity) {
        return STATUS_OK;
    }
    *replaced = capacity < (size_t)1 << whole->layout.chunk_shift;
    size_t wanted = *replaced ? max_size(rows, capacity + capacity / 6) : rows;
    shelf *s = create_shelf(t, &whole->layout, *replaced ? NULL : old, wanted);
    if (!s) {
        return fail_memory(t);
    }
    if (*replaced && old) {
        dense_read(&whole->base, 0, whole->base.rows, s->chunks[0]->cells);
    }
    release_shelf(old);
    whole->shelf = s;
    whole->chunks = s->chunks;
    whole->frame = &s->frame;
    return STATUS_OK;
}

/* Rows from `row` that are in one chunk, up to `most`. */
static size_t run_length(const dense_layout *layout, size_t row, size_t most) {
    size_t chunk_rows = (size_t)1 << layout->chunk_shift;
    return min_size(most, chunk_rows - row % chunk_rows);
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
    bool replaced = false;
    TRY(make_room(t, table, first + rows, &replaced));
    panel_coding coding = {t->runtime->isa, whole, replaced ? 0 : layout->coded_rows};
    for (size_t done = 0; done < rows;) {
        size_t run = run_length(layout, first + done, rows - done);
        memcpy((float *)dense_row(&whole->base, first + done),
               (const float *)cells + done * layout->size, run * layout->size * sizeof(float));
        done += run;
    }
    set_rows(table, first + rows);
    if (replaced && is_coded(layout, whole->shelf->capacity)) {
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
        (dense_layout){.euclid = spec->distance == DISTANCE_EUCLID,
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
    const shelf *s = dense_view_of(view)->shelf;
    return s ? s->bytes : 0;
}
