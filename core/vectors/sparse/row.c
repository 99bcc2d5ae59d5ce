#include "core/vectors/sparse/row.h"

#include <math.h>
#include <stdlib.h>

/* Keeps every score finite in float32, even after IDF, which is below 23. */
static const double LONGEST_VECTOR = 1e18;

status sparse_create_row(task *t, size_t count, span **cells) {
    sparse_entry *room = NULL;
    TRY(TASK_RESERVE(t, room, count));
    TRY(TASK_RESERVE(t, *cells, 1));
    **cells = (span){(const char *)room, count * sizeof *room};
    return STATUS_OK;
}

static int compare_indices(const void *left, const void *right) {
    const sparse_entry *a = left;
    const sparse_entry *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

static int compare_magnitudes(const void *left, const void *right) {
    float a = fabsf(((const sparse_entry *)left)->value);
    float b = fabsf(((const sparse_entry *)right)->value);
    return a != b ? (a < b) - (a > b) : compare_indices(left, right);
}

static bool is_rising(sparse_row row) {
    bool rises = true;
    for (size_t i = 1; i < row.count; i++) {
        rises &= row.indices[i - 1] < row.indices[i];
    }
    return rises;
}

/* Returns the end of what it wrote. */
static sparse_entry *put_entries(sparse_row row, double factor, sparse_entry *to) {
    for (size_t i = 0; i < row.count; i++) {
        *to++ = (sparse_entry){row.indices[i], (float)(row.values[i] * factor)};
    }
    return to;
}

static status sort_row(task *t, span *numbers) {
    sparse_row given = sparse_row_of(*numbers);
    sparse_entry *entries = NULL;
    span *sorted = NULL;
    TRY(sparse_create_row(t, given.count, &sorted));
    *numbers = *sorted;
    sparse_row row = sparse_row_of(*sorted);
    task_mark mark = task_take_mark(t);
    TRY(TASK_RESERVE(t, entries, row.count));
    put_entries(given, 1, entries);
    qsort(entries, row.count, sizeof *entries, compare_indices);
    for (size_t i = 0; i < row.count; i++) {
        if (i > 0 && entries[i].index == entries[i - 1].index) {
            return fail(t, STATUS_INVALID, "indices: must be unique, but %u is given twice",
                        entries[i].index);
        }
        row.indices[i] = entries[i].index;
        row.values[i] = entries[i].value;
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static double length_of(sparse_row row) {
    double sum = 0;
    for (size_t i = 0; i < row.count; i++) {
        sum += (double)row.values[i] * row.values[i];
    }
    return sqrt(sum);
}

status sparse_prepare(task *t, const vector_spec *spec, span *numbers) {
    (void)spec;
    sparse_row row = sparse_row_of(*numbers);
    if (!(length_of(row) <= LONGEST_VECTOR)) {
        return fail(t, STATUS_INVALID, "values: expected a Euclidean norm of at most %g, got %.8g",
                    LONGEST_VECTOR, length_of(row));
    }
    return is_rising(row) ? STATUS_OK : sort_row(t, numbers);
}

bool sparse_is_sound(size_t size, span numbers) {
    (void)size;
    sparse_row row = sparse_row_of(numbers);
    return numbers.size % sizeof(sparse_entry) == 0 && is_rising(row) &&
           length_of(row) <= 2 * LONGEST_VECTOR;
}

status sparse_sum_entries(task *t, sparse_entry *entries, size_t count, span **cells) {
    size_t distinct = 0;
    qsort(entries, count, sizeof *entries, compare_indices);
    for (size_t i = 0; i < count; i++) {
        if (distinct > 0 && entries[distinct - 1].index == entries[i].index) {
            entries[distinct - 1].value += entries[i].value;
        } else {
            entries[distinct++] = entries[i];
        }
    }
    TRY(sparse_create_row(t, distinct, cells));
    sparse_row row = sparse_row_of(**cells);
    for (size_t i = 0; i < distinct; i++) {
        row.indices[i] = entries[i].index;
        row.values[i] = entries[i].value;
    }
    return STATUS_OK;
}

static sparse_entry *put_mean(const span *rows, size_t count, double factor, sparse_entry *to) {
    for (size_t i = 0; i < count; i++) {
        to = put_entries(sparse_row_of(rows[i]), factor / (double)count, to);
    }
    return to;
}

status sparse_average(task *t, const vector_spec *spec, example_rows e, void *cells) {
    size_t bytes = vector_bytes(spec, e.positives, e.positive_count) +
                   vector_bytes(spec, e.negatives, e.negative_count);
    sparse_entry *entries = NULL;
    span *sum = NULL;
    TRY(TASK_RESERVE(t, entries, bytes / sizeof *entries));
    sparse_entry *end = put_mean(e.positives, e.positive_count, e.negative_count ? 2 : 1, entries);
    end = put_mean(e.negatives, e.negative_count, -1, end);
    TRY(sparse_sum_entries(t, entries, (size_t)(end - entries), &sum));
    *(span *)cells = *sum;
    return STATUS_OK;
}

status sparse_keep_largest(task *t, size_t most, const void **cells) {
    sparse_row row = sparse_row_of(*(const span *)*cells);
    sparse_entry *entries = NULL;
    span *kept = NULL;
    TRY(TASK_RESERVE(t, entries, row.count));
    put_entries(row, 1, entries);
    qsort(entries, row.count, sizeof *entries, compare_magnitudes);
    TRY(sparse_sum_entries(t, entries, min_size(most, row.count), &kept));
    *cells = kept;
    return STATUS_OK;
}
