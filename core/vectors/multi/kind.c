/* The vector kind of multivectors: rows of any number of dense vectors. */
#include <math.h>

#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "core/vectors/dense/datatype.h"
#include "core/vectors/multi/part.h"

/* The first is Qdrant's limit. */
enum { MOST_NUMBERS = 1 << 20, CHUNK_BYTES = 16 << 20 };

/* Keeps every score finite in float32. */
static const double LARGEST_SUM = 1e18;

static status prepare(task *t, const vector_spec *spec, span *row) {
    float *cells = NULL;
    size_t count = row->size / sizeof *cells;
    if (count > MOST_NUMBERS) {
        return fail(t, STATUS_INVALID, "expected a multivector of at most %d numbers, got %zu",
                    MOST_NUMBERS, count);
    }
    size_t bad_row = 0;
    TRY(TASK_RESERVE(t, cells, count));
    row->data = memcpy(cells, row->data, row->size);
    TRY(dense_vectors.prepare(
        t, spec, &(matrix){NUMBERS_FLOAT, count / spec->size, spec->size, cells}, &bad_row));
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += fabsf(cells[i]);
    }
    return sum <= LARGEST_SUM
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "expected a multivector whose magnitudes add up to at most %g, got %.8g",
                      LARGEST_SUM, sum);
}

static bool is_sound(size_t size, span numbers) {
    return numbers.size > 0 && numbers.size % (size * sizeof(float)) == 0 &&
           floats_are_finite(numbers.data, numbers.size / sizeof(float));
}

/* Returns the end of what it wrote. */
static float *put_vectors(const vector_spec *spec, const span *rows, size_t count, float *to) {
    for (const span *row = rows; count > 0; row++, count--) {
        float *end = (float *)memcpy(to, row->data, row->size) + row->size / sizeof *to;
        for (; to < end; to += spec->size) {
            dense_restore(spec, to);
        }
    }
    return to;
}

/* As in Qdrant: every positive vector, and the opposite of every negative one. */
static status average(task *t, const vector_spec *spec, example_rows e, void *cells) {
    size_t bytes = vector_bytes(spec, e.positives, e.positive_count) +
                   vector_bytes(spec, e.negatives, e.negative_count);
    float *numbers = NULL;
    TRY(TASK_RESERVE(t, numbers, bytes / sizeof *numbers));
    float *negatives = put_vectors(spec, e.positives, e.positive_count, numbers);
    float *end = put_vectors(spec, e.negatives, e.negative_count, negatives);
    for (float *at = negatives; at < end; at++) {
        *at = -*at;
    }
    *(span *)cells = (span){(const char *)numbers, (size_t)(end - numbers) * sizeof *numbers};
    return STATUS_OK;
}

typedef struct {
    ragged_table rows;
    ragged_view whole;
} multi_table;

static void destroy(vector_table *table) {
    ragged_release(&((multi_table *)table)->whole);
    memory_free(table);
}

static status create_over(task *t, const vector_spec *spec, sealed_rows sealed,
                          vector_table **out) {
    multi_table *table = memory_allocate_zeroed(1, sizeof *table);
    if (!table) {
        return fail_memory(t);
    }
    table->rows.whole = &table->whole;
    status result = ragged_start(t, spec, sealed, &table->rows);
    if (result != STATUS_OK) {
        destroy(&table->rows.base);
        return result;
    }
    *out = &table->rows.base;
    return STATUS_OK;
}

static status append(task *t, vector_table *table, const void *cells, size_t rows) {
    return ragged_append(t, (ragged_table *)table, cells, rows);
}

static void truncate_rows(vector_table *table, size_t rows) {
    ragged_truncate((ragged_table *)table, rows);
}

static status take_view(task *t, vector_table *table, vector_view **out) {
    ragged_view *view = memory_allocate(1, sizeof *view);
    if (!view) {
        return fail_memory(t);
    }
    *view = ((const multi_table *)table)->whole;
    ragged_retain(view);
    *out = &view->base;
    return STATUS_OK;
}

static void release(vector_view *view) {
    ragged_release((ragged_view *)view);
    memory_free(view);
}

static size_t host_bytes(const vector_view *view) {
    return ((const ragged_view *)view)->host_bytes;
}

static status create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                            vector_writer **out) {
    (void)neighbour;
    *out = memory_allocate(1, sizeof **out);
    if (!*out) {
        return fail_memory(t);
    }
    (*out)->kind = vector_kind_of(spec);
    return STATUS_OK;
}

static void destroy_writer(vector_writer *writer) {
    memory_free(writer);
}

static status write_rows(task *t, vector_writer *writer, vector_sink to, const void *cells,
                         size_t rows) {
    (void)writer;
    return ragged_write_rows(t, to, cells, rows);
}

static status end_part(task *t, vector_writer *writer, vector_sink to) {
    (void)t;
    (void)writer;
    (void)to;
    return STATUS_OK;
}

size_t multi_chunk_shift(size_t size) {
    size_t shift = 0;
    while (size * sizeof(float) << shift < CHUNK_BYTES) {
        shift++;
    }
    return shift;
}

static status open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                        vector_part **out) {
    ragged_part stored = {.base.kind = &multi_vectors};
    TRY(ragged_open_part(t, from, rows, &stored));
    size_t chunks =
        divide_up(stored.numbers.size, spec->size * sizeof(float) << multi_chunk_shift(spec->size));
    multi_part *part = memory_allocate(1, sizeof *part + chunks * sizeof *part->chunk_ids);
    if (!part) {
        return fail_memory(t);
    }
    *part = (multi_part){stored, t->runtime->compute, chunks};
    for (size_t i = 0; i < chunks; i++) {
        part->chunk_ids[i] = compute_new_id();
    }
    *out = &part->rows.base;
    return STATUS_OK;
}

static void close_part(vector_part *base) {
    multi_part *part = (multi_part *)base;
    for (size_t i = 0; part->compute && i < part->chunk_count; i++) {
        compute_forget_block(part->compute, part->chunk_ids[i]);
    }
    memory_free(part);
}

const vector_kind multi_vectors = {
    .cells = NUMBERS_FLOAT,
    .prepare = ragged_refuse_matrix,
    .ragged = &(const ragged_functions){prepare, is_sound, ragged_row_size},
    .average = average,
    .create = ragged_create,
    .create_over = create_over,
    .destroy = destroy,
    .append = append,
    .truncate = truncate_rows,
    .view = take_view,
    .release = release,
    .read = ragged_read,
    .host_bytes = host_bytes,
    .warm = ragged_stay_cold,
    .top = multi_top,
    .scores = multi_scores,
    .part_step = ragged_part_step,
    .create_writer = create_writer,
    .destroy_writer = destroy_writer,
    .write_rows = write_rows,
    .end_part = end_part,
    .open_part = open_part,
    .close_part = close_part,
};
