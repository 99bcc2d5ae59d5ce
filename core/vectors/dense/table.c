/* Dense rows in chunks: those of the segments, then a tail on the heap. The tail grows by an
 * eighth, up to the end of a chunk: its last chunk is replaced by a larger one, or chunks are added
 * whole. With no segment before it, its int8 copy is centred afresh whenever the first chunk is
 * replaced. */
#include "core/vectors/dense/table.h"

#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/compute/crossovers.h"
#include "core/vectors/dense/codes.h"
#include "core/vectors/dense/datatype.h"
#include "core/vectors/dense/part.h"

/* A segment's last chunk ends in a gap, so a table with segments is cut into at least so many. */
enum { LEAST_CHUNKS = 128, STEP_PANELS = 8 };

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
    dense_view whole; /* of every row; its shelf is NULL while there are none */
    bool is_codable;
    size_t tail_start, sealed_end; /* the rows between them are a gap */
} dense_table;

static void release_shelf(shelf *s) {
    if (!s || atomic_fetch_sub(&s->references, 1) > 1) {
        return;
    }
    for (size_t i = 0; i < s->count; i++) {
        dense_chunk_release(s->chunks[i]);
    }
    memory_free(s->frame_room);
    memory_free(s);
}

static bool is_coded(const dense_table *table, size_t capacity) {
    return capacity >= DENSE_LEAST_CODED_ROWS && table->is_codable;
}

/* Rows from `row` that are in one chunk, up to `most`. */
static size_t run_length(const dense_layout *layout, size_t row, size_t most) {
    size_t chunk_rows = (size_t)1 << layout->chunk_shift;
    return min_size(most, chunk_rows - row % chunk_rows);
}

static bool add_chunk(const task *t, const dense_table *table, shelf *s) {
    const dense_layout *layout = &table->whole.layout;
    size_t first_row = s->count << layout->chunk_shift;
    dense_chunk *chunk =
        dense_chunk_create(t, run_length(layout, first_row, s->capacity - first_row));
    if (!chunk) {
        return false;
    }
    s->chunks[s->count++] = chunk;
    chunk->cells = memory_allocate(chunk->capacity, dense_stored_bytes(layout, 1));
    bool has_memory = chunk->cells != NULL;
    for (dense_plane p = 0; has_memory && p < DENSE_PLANES && is_coded(table, s->capacity); p++) {
        chunk->planes[p] = memory_allocate(dense_plane_bytes(layout, p, chunk->capacity), 1);
        has_memory = chunk->planes[p] != NULL;
    }
    return has_memory;
}

static void share_chunks(dense_chunk *const *chunks, size_t count, shelf *s) {
    for (size_t i = 0; i < count; i++) {
        s->chunks[s->count++] = chunks[i];
        atomic_fetch_add(&chunks[i]->references, 1);
    }
}

static void copy_frame(const dense_frame *frame, size_t size, shelf *s) {
    s->frame = *frame;
    s->frame.centre = memcpy(s->frame_room, frame->centre, 2 * size * sizeof(float));
    s->frame.direction = s->frame_room + size;
}

/* With room for the chunks of `capacity` rows, and none yet. */
static shelf *create_shelf(const dense_table *table, size_t capacity) {
    const dense_layout *layout = &table->whole.layout;
    size_t count = divide_up(capacity, (size_t)1 << layout->chunk_shift);
    shelf *s = memory_allocate_zeroed(1, sizeof *s + count * sizeof(dense_chunk *));
    if (!s) {
        return NULL;
    }
    s->references = 1;
    s->capacity = capacity;
    s->frame_room =
        memory_allocate(is_coded(table, capacity) ? 2 * layout->size : 0, sizeof(float));
    if (!s->frame_room) {
        release_shelf(s);
        return NULL;
    }
    return s;
}

static void replace_shelf(dense_view *whole, shelf *s) {
    release_shelf(whole->shelf);
    whole->shelf = s;
    whole->chunks = s->chunks;
    whole->frame = &s->frame;
}

/* Views leave out the gap after the last segment until there is a tail. */
static void set_rows(dense_table *table, size_t rows) {
    dense_layout *layout = &table->whole.layout;
    const shelf *s = table->whole.shelf;
    table->base.rows = rows;
    rows = rows > table->tail_start ? rows : table->sealed_end;
    table->whole.base.rows = layout->rows = rows;
    layout->coded_rows = s && s->chunks[0]->planes[HIGH_PLANE] ? rows - rows % PANEL_ROWS : 0;
    layout->chunk_count = divide_up(rows, (size_t)1 << layout->chunk_shift);
}

/* Rows from *first_moved on are then in new chunks, which have no codes yet. */
static status grow(task *t, dense_table *table, size_t rows, size_t *first_moved) {
    dense_view *whole = &table->whole;
    size_t shift = whole->layout.chunk_shift;
    size_t capacity = whole->shelf ? whole->shelf->capacity : 0;
    size_t tail = capacity - table->tail_start;
    size_t kept = capacity >> shift;
    /* Beside segments the tail is small, and doubling it saves the copying. */
    size_t wanted = max_size(rows, capacity + (table->tail_start > 0 ? tail : tail / 8));
    shelf *s = create_shelf(table, min_size(wanted, round_up(rows, (size_t)1 << shift)));
    if (!s) {
        return fail_memory(t);
    }
    share_chunks(whole->chunks, kept, s);
    if (kept > 0 && is_coded(table, s->capacity)) {
        copy_frame(whole->frame, whole->layout.size, s);
    }
    while (s->count << shift < s->capacity) {
        if (!add_chunk(t, table, s)) {
            release_shelf(s);
            return fail_memory(t);
        }
    }
    *first_moved = kept << shift;
    if (table->base.rows > *first_moved) {
        memcpy(s->chunks[kept]->cells, whole->chunks[kept]->cells,
               dense_stored_bytes(&whole->layout, table->base.rows - *first_moved));
    }
    replace_shelf(whole, s);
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
    const dense_view *view = coding->view;
    const dense_layout *layout = &view->layout;
    size_t first = coding->first_row + index * STEP_PANELS * PANEL_ROWS;
    size_t end = min_size(first + STEP_PANELS * PANEL_ROWS, layout->coded_rows);
    for (size_t row = first; row < end; row += PANEL_ROWS) {
        size_t chunk = row >> layout->chunk_shift;
        char *panels[DENSE_PLANES];
        for (dense_plane p = 0; p < DENSE_PLANES; p++) {
            panels[p] = view->chunks[chunk]->planes[p] +
                        dense_plane_bytes(layout, p, row - (chunk << layout->chunk_shift));
        }
        dense_code_panel(coding->isa, layout, view->frame, dense_row(&view->base, row), panels);
    }
}

static void centre_on_rows(instruction_set isa, dense_view *whole) {
    const void *samples[DENSE_CENTRE_SAMPLES];
    for (size_t i = 0; i < DENSE_CENTRE_SAMPLES; i++) {
        samples[i] = dense_row(&whole->base, i * whole->base.rows / DENSE_CENTRE_SAMPLES);
    }
    dense_choose_frame(isa, &whole->layout, samples, whole->shelf->frame_room,
                       &whole->shelf->frame);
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
        TRY(grow(t, table, first + rows, &first_moved));
    }
    size_t first_uncoded = min_size(first_moved, max_size(layout->coded_rows, table->tail_start));
    for (size_t done = 0; done < rows;) {
        size_t run = run_length(layout, first + done, rows - done);
        dense_pack(layout->datatype, layout->size, (const float *)cells + done * layout->size, run,
                   (void *)dense_row_address(&whole->base, first + done));
        done += run;
    }
    set_rows(table, first + rows);
    if (first_moved == 0 && is_coded(table, whole->shelf->capacity)) {
        centre_on_rows(t->runtime->isa, whole);
    }
    size_t uncoded = layout->coded_rows - min_size(first_uncoded, layout->coded_rows);
    parallel_for(t, divide_up(uncoded, STEP_PANELS * PANEL_ROWS), code_step,
                 &(panel_coding){t->runtime->isa, whole, first_uncoded});
    return STATUS_OK;
}

status dense_create_chunked(task *t, const vector_spec *spec, size_t chunk_shift,
                            vector_table **out) {
    dense_table *table = memory_allocate_zeroed(1, sizeof *table);
    if (!table) {
        return fail_memory(t);
    }
    table->base.kind = &dense_vectors;
    table->whole.base =
        (vector_view){&dense_vectors, compute_new_id(), spec->distance, spec->size, 0};
    table->whole.layout = dense_layout_of(spec, chunk_shift);
    table->is_codable = dense_is_codable(spec);
    *out = &table->base;
    return STATUS_OK;
}

status dense_create(task *t, const vector_spec *spec, vector_table **out) {
    return dense_create_chunked(t, spec, dense_largest_shift(spec), out);
}

/* Other chunks would be uploaded to the GPU anew, so it keeps to the last size while that is near.
 */
static size_t shift_for(const vector_spec *spec, sealed_rows sealed) {
    size_t rows = 0;
    for (size_t i = 0; i < sealed.count; i++) {
        rows += sealed.parts[i]->rows;
    }
    size_t shift = dense_largest_shift(spec);
    while (sealed.count > 0 && shift > DENSE_LEAST_SHIFT && rows >> shift < LEAST_CHUNKS / 2) {
        shift--;
    }
    for (size_t i = 0; i < sealed.count; i++) {
        size_t last = ((const dense_part *)sealed.parts[i])->chunk_shift;
        if (last > 0 && last + 1 >= shift && last <= shift + 1) {
            return last;
        }
    }
    return shift;
}

static status shelve_parts(task *t, dense_table *table, sealed_rows sealed) {
    size_t shift = table->whole.layout.chunk_shift;
    for (size_t i = 0; i < sealed.count; i++) {
        vector_part *part = sealed.parts[i];
        TRY(dense_part_cut(t, (dense_part *)part, shift));
        part->first_row = table->tail_start;
        table->sealed_end = part->first_row + part->rows;
        table->tail_start = round_up(table->sealed_end, (size_t)1 << shift);
    }
    if (table->tail_start >= UINT32_MAX) {
        return fail(t, STATUS_TOO_LARGE, "a vector can have at most %u rows", UINT32_MAX - 1);
    }
    shelf *s = create_shelf(table, table->tail_start);
    if (!s) {
        return fail_memory(t);
    }
    for (size_t i = 0; i < sealed.count; i++) {
        const dense_part *part = (const dense_part *)sealed.parts[i];
        share_chunks(part->chunks, part->chunk_count, s);
    }
    if (table->is_codable) {
        copy_frame(s->chunks[s->count - 1]->frame, table->whole.layout.size, s);
    }
    replace_shelf(&table->whole, s);
    set_rows(table, table->tail_start);
    return STATUS_OK;
}

status dense_create_over(task *t, const vector_spec *spec, sealed_rows sealed, vector_table **out) {
    vector_table *base = NULL;
    TRY(dense_create_chunked(t, spec, shift_for(spec, sealed), &base));
    dense_table *table = (dense_table *)base;
    table->whole.base.table_id = sealed.owner;
    status result = sealed.count > 0 ? shelve_parts(t, table, sealed) : STATUS_OK;
    if (result != STATUS_OK) {
        dense_destroy(base);
        return result;
    }
    *out = base;
    return STATUS_OK;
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
    const dense_view *dense = dense_view_of(view);
    for (size_t done = 0; done < rows;) {
        size_t run = run_length(&dense->layout, first_row + done, rows - done);
        const mapped_file *file =
            dense->chunks[(first_row + done) >> dense->layout.chunk_shift]->file;
        const char *from = dense_row_address(view, first_row + done);
        float *to = (float *)cells + done * view->size;
        size_t bytes = dense_stored_bytes(&dense->layout, 1);
        if (file && !mapped_file_verify(file, from, run * bytes)) {
            memset(to, 0, run * view->size * sizeof *to);
        } else if (dense->layout.datatype == DATATYPE_FLOAT32) {
            memcpy(to, from, run * bytes);
        } else {
            for (size_t i = 0; i < run; i++) {
                dense_widen(dense->layout.datatype, from + i * bytes, view->size,
                            to + i * view->size);
            }
        }
        done += run;
    }
}

size_t dense_host_bytes(const vector_view *view) {
    const dense_view *dense = dense_view_of(view);
    size_t bytes = 0;
    for (size_t i = dense->shelf ? dense->shelf->count : 0; i-- > 0 && !dense->chunks[i]->file;) {
        const dense_chunk *chunk = dense->chunks[i];
        bytes += dense_stored_bytes(&dense->layout, chunk->capacity);
        for (dense_plane p = 0; p < DENSE_PLANES && chunk->planes[p]; p++) {
            bytes += dense_plane_bytes(&dense->layout, p, chunk->capacity);
        }
    }
    return bytes;
}
