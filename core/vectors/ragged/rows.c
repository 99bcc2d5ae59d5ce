#include "core/vectors/ragged/rows.h"

#include "core/base/buffer.h"
#include "core/base/memory.h"
#include "core/base/stable_array.h"
#include "core/compute/compute.h"

/* A new block is a quarter of the tail, so that few are needed and little is wasted. */
enum { BLOCK_SHARE = 4 };
enum { WRITE_BYTES = 256 << 10 };

typedef struct tail_block {
    struct tail_block *older;
    uint64_t id;
    size_t first_row, used, capacity;
    char numbers[];
} tail_block;

typedef struct {
    const ragged_part *part;
    size_t first_row;
} placed_part;

typedef struct ragged_store {
    atomic_size_t references;
    compute *compute;
    tail_block *newest;
    size_t block_bytes;
    stable_array tail; /* a span for each row */
    size_t tail_start, part_count;
    placed_part parts[];
} ragged_store;

static status check_row_count(task *t, size_t rows) {
    return rows < UINT32_MAX
               ? STATUS_OK
               : fail(t, STATUS_TOO_LARGE, "a vector can have at most %u rows", UINT32_MAX - 1);
}

static void set_rows(ragged_table *table, size_t rows) {
    ragged_view *whole = table->whole;
    whole->stored_rows += rows - table->base.rows;
    whole->base.rows = table->base.rows = rows;
    whole->newest = whole->store->newest;
    whole->host_bytes = whole->store->block_bytes + stable_array_bytes(&whole->store->tail);
}

status ragged_start(task *t, const vector_spec *spec, sealed_rows sealed, ragged_table *table) {
    ragged_store *s = memory_allocate_zeroed(1, sizeof *s + sealed.count * sizeof *s->parts);
    if (!s) {
        return fail_memory(t);
    }
    s->references = 1;
    s->compute = t->runtime->compute;
    s->tail.item_bytes = sizeof(span);
    size_t stored_rows = 0;
    for (size_t i = 0; i < sealed.count; i++) {
        vector_part *part = sealed.parts[i];
        part->first_row = s->tail_start;
        s->parts[s->part_count++] = (placed_part){(const ragged_part *)part, part->first_row};
        s->tail_start += round_up(part->rows, 64);
        stored_rows += part->rows;
    }
    const vector_kind *kind = vector_kind_of(spec);
    table->base = (vector_table){kind, s->tail_start};
    *table->whole = (ragged_view){
        {kind, sealed.owner, spec->distance, spec->size, s->tail_start}, s, NULL, stored_rows, 0};
    return check_row_count(t, s->tail_start);
}

status ragged_create(task *t, const vector_spec *spec, vector_table **out) {
    return vector_kind_of(spec)->create_over(t, spec, (sealed_rows){.owner = compute_new_id()},
                                             out);
}

static void free_newest_block(ragged_store *s) {
    tail_block *newest = s->newest;
    s->newest = newest->older;
    s->block_bytes -= newest->capacity;
    if (s->compute) {
        compute_forget_block(s->compute, newest->id);
    }
    memory_free(newest);
}

void ragged_retain(const ragged_view *view) {
    atomic_fetch_add(&view->store->references, 1);
}

void ragged_release(const ragged_view *view) {
    ragged_store *s = view->store;
    if (!s || atomic_fetch_sub(&s->references, 1) > 1) {
        return;
    }
    while (s->newest) {
        free_newest_block(s);
    }
    stable_array_free(&s->tail);
    memory_free(s);
}

static span *tail_row(const ragged_store *s, size_t row) {
    return stable_array_at(&s->tail, row - s->tail_start);
}

static status make_room(task *t, ragged_store *s, size_t first_row, size_t bytes) {
    if (s->newest && s->newest->capacity - s->newest->used >= bytes) {
        return STATUS_OK;
    }
    size_t capacity = max_size(bytes, s->block_bytes / BLOCK_SHARE);
    tail_block *added = memory_allocate(1, sizeof *added + capacity);
    if (!added) {
        return fail_memory(t);
    }
    *added = (tail_block){s->newest, compute_new_id(), first_row, 0, capacity};
    s->newest = added;
    s->block_bytes += capacity;
    return STATUS_OK;
}

status ragged_append(task *t, ragged_table *table, const span *rows, size_t count) {
    ragged_store *s = table->whole->store;
    size_t first = table->base.rows;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += rows[i].size;
    }
    TRY(check_row_count(t, first + count));
    TRY(stable_array_reserve(t, &s->tail, first + count - s->tail_start));
    TRY(make_room(t, s, first, bytes));
    for (size_t i = 0; i < count; s->newest->used += rows[i++].size) {
        char *copy = memcpy(s->newest->numbers + s->newest->used, rows[i].data, rows[i].size);
        *tail_row(s, first + i) = (span){copy, rows[i].size};
    }
    set_rows(table, first + count);
    return STATUS_OK;
}

void ragged_truncate(ragged_table *table, size_t rows) {
    ragged_store *s = table->whole->store;
    while (s->newest && s->newest->first_row >= rows) {
        free_newest_block(s);
    }
    if (s->newest) {
        span last = *tail_row(s, rows - 1);
        s->newest->used = (size_t)(last.data - s->newest->numbers) + last.size;
    }
    set_rows(table, rows);
}

static span report_malformed(const ragged_part *part) {
    mapped_file_report(part->file, "its rows are malformed");
    return (span){"", 0};
}

/* Its numbers are not verified yet. */
static span locate(const ragged_part *part, size_t row) {
    const uint64_t *first = part->ends + (row > 0 ? row - 1 : 0);
    if (row >= part->base.rows ||
        !mapped_file_verify(part->file, first, (row > 0 ? 2 : 1) * sizeof *first)) {
        return (span){"", 0};
    }
    size_t start = row > 0 ? *first : 0;
    size_t end = part->ends[row];
    return start <= end && end <= part->numbers.size && (start | end) % sizeof(float) == 0
               ? (span){part->numbers.data + start, end - start}
               : report_malformed(part);
}

static placed_part part_of_row(const ragged_store *s, size_t row) {
    size_t at = 0;
    for (size_t left = s->part_count; left > 1; left -= left / 2) {
        at += s->parts[at + left / 2].first_row <= row ? left / 2 : 0;
    }
    return s->parts[at];
}

span ragged_row(const vector_view *view, size_t row) {
    const ragged_store *s = ((const ragged_view *)view)->store;
    if (row >= s->tail_start) {
        return *tail_row(s, row);
    }
    placed_part in = part_of_row(s, row);
    span numbers = locate(in.part, row - in.first_row);
    if (numbers.size == 0 || !mapped_file_verify(in.part->file, numbers.data, numbers.size)) {
        return (span){"", 0};
    }
    return view->kind->ragged->is_sound(view->size, numbers) ? numbers : report_malformed(in.part);
}

ragged_place ragged_find(const vector_view *view, size_t row) {
    const ragged_view *own = (const ragged_view *)view;
    if (row < own->store->tail_start) {
        placed_part in = part_of_row(own->store, row);
        return (ragged_place){locate(in.part, row - in.first_row), .part = in.part};
    }
    const tail_block *in = own->newest;
    while (in->first_row > row) {
        in = in->older;
    }
    span numbers = *tail_row(own->store, row);
    size_t end = (size_t)(numbers.data - in->numbers) + numbers.size;
    return (ragged_place){numbers, NULL, {in->id, view->table_id, in->numbers, end, in->capacity}};
}

void ragged_read(const vector_view *view, size_t first_row, size_t rows, void *cells) {
    for (size_t i = 0; i < rows; i++) {
        ((span *)cells)[i] = ragged_row(view, first_row + i);
    }
}

/* Multivectors go to the GPU when a search first needs them, and sparse rows never do. */
void ragged_stay_cold(task *t, const vector_view *view) {
    (void)t;
    (void)view;
}

size_t ragged_row_size(const vector_table *table, size_t row) {
    const ragged_store *s = ((const ragged_table *)table)->whole->store;
    if (row >= s->tail_start) {
        return tail_row(s, row)->size;
    }
    placed_part in = part_of_row(s, row);
    return locate(in.part, row - in.first_row).size;
}

status ragged_refuse_matrix(task *t, const vector_spec *spec, matrix *rows, size_t *bad_row) {
    (void)rows;
    *bad_row = 0;
    return vector_expect_plain(t, spec, "a matrix");
}

size_t ragged_part_step(const vector_spec *spec) {
    (void)spec;
    return 64;
}

/* The numbers are gathered first, as each write of the largest section is a system call. */
static status write_rows(task *t, vector_sink to, const span *rows, size_t count,
                         buffer *gathered) {
    size_t section = to.first + RAGGED_NUMBER_SECTION;
    for (size_t i = 0; i < count; i++) {
        buffer_append(gathered, rows[i].data, rows[i].size);
        TRY(buffer_status(t, gathered));
        uint64_t end = section_size(to.file, section) + gathered->size;
        TRY(section_write(t, to.file, to.first + RAGGED_END_SECTION, &end, sizeof end));
        if (gathered->size >= WRITE_BYTES || i + 1 == count) {
            TRY(section_write(t, to.file, section, gathered->data, gathered->size));
            gathered->size = 0;
        }
    }
    return STATUS_OK;
}

status ragged_write_rows(task *t, vector_sink to, const span *rows, size_t count) {
    buffer gathered = {0};
    status result = write_rows(t, to, rows, count, &gathered);
    buffer_free(&gathered);
    return result;
}

status ragged_open_part(task *t, vector_source from, size_t rows, ragged_part *part) {
    span ends = mapped_section(from.file, from.first + RAGGED_END_SECTION);
    part->base.rows = rows;
    part->file = from.file;
    part->numbers = mapped_section(from.file, from.first + RAGGED_NUMBER_SECTION);
    part->ends = (const uint64_t *)ends.data;
    return ends.size == rows * sizeof *part->ends
               ? STATUS_OK
               : fail(t, STATUS_DAMAGED, "a file is damaged: its rows are malformed");
}
