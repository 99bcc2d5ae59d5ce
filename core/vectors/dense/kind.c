/* The vector kind of dense rows. */
#include "core/vectors/dense/datatype.h"
#include "core/vectors/dense/part.h"
#include "core/vectors/dense/rows.h"
#include "core/vectors/dense/search.h"
#include "core/vectors/dense/table.h"

/* Keeps every score, and every term of the screen, finite in float32. */
static const double LONGEST_VECTOR = 1e18;

static void multiply(float *row, size_t size, double factor) {
    size_t at = 0;
    for (; at + DENSE_LANES <= size; at += DENSE_LANES) {
        for (size_t i = 0; i < DENSE_LANES; i++) {
            row[at + i] = (float)(row[at + i] * factor);
        }
    }
    for (; at < size; at++) {
        row[at] = (float)(row[at] * factor);
    }
}

static status prepare_row(task *t, const vector_spec *spec, float *row) {
    if (spec->datatype == DATATYPE_UINT8) {
        dense_restore(spec, row);
        dense_round_to_uint8(row, spec->size);
    }
    double length = sqrt(dense_sum(t->runtime->isa, DENSE_PRODUCT, row, row, spec->size));
    if (!isfinite(length)) {
        return fail(t, STATUS_INVALID, "expected finite numbers, got NaN or infinity");
    }
    if (!metric_of(spec->distance)->is_normalised && length > LONGEST_VECTOR) {
        return fail(t, STATUS_INVALID,
                    "expected a %s vector whose Euclidean norm is at most %g, got %.8g",
                    distance_name(spec->distance), LONGEST_VECTOR, length);
    }
    if (metric_of(spec->distance)->is_normalised && spec->datatype == DATATYPE_UINT8) {
        dense_normalise_uint8(row, spec->size);
    } else if (metric_of(spec->distance)->is_normalised && length > 0) {
        multiply(row, spec->size, 1 / length);
    }
    return spec->datatype == DATATYPE_FLOAT16 ? dense_round_to_float16(t, row, spec->size)
                                              : STATUS_OK;
}

static status prepare(task *t, const vector_spec *spec, matrix *rows, size_t *bad_row) {
    if (rows->rows > 0 && rows->columns != spec->size) {
        *bad_row = 0;
        return fail(t, STATUS_INVALID, "expected %zu dimensions, got %zu", spec->size,
                    rows->columns);
    }
    for (size_t row = 0; row < rows->rows; row++) {
        status outcome = prepare_row(t, spec, matrix_row(rows, row));
        if (outcome != STATUS_OK) {
            *bad_row = row;
            return outcome;
        }
    }
    return STATUS_OK;
}

static status find_mean(task *t, const vector_spec *spec, const float *rows, size_t count,
                        double **mean) {
    float *row = NULL;
    TRY(TASK_RESERVE(t, row, spec->size));
    TRY(TASK_NEW(t, *mean, spec->size));
    for (size_t i = 0; i < count; i++) {
        dense_restore(spec, memcpy(row, rows + i * spec->size, spec->size * sizeof *row));
        for (size_t at = 0; at < spec->size; at++) {
            (*mean)[at] += row[at] / (double)count;
        }
    }
    return STATUS_OK;
}

static status average(task *t, const vector_spec *spec, example_rows e, void *cells) {
    double *near = NULL;
    double *far = NULL;
    TRY(find_mean(t, spec, e.positives, e.positive_count, &near));
    TRY(find_mean(t, spec, e.negatives, e.negative_count, &far));
    for (size_t at = 0; at < spec->size; at++) {
        ((float *)cells)[at] = (float)(e.negative_count > 0 ? 2 * near[at] - far[at] : near[at]);
    }
    return STATUS_OK;
}

const vector_kind dense_vectors = {
    .cells = NUMBERS_FLOAT,
    .prepare = prepare,
    .average = average,
    .create = dense_create,
    .create_over = dense_create_over,
    .destroy = dense_destroy,
    .append = dense_append,
    .truncate = dense_truncate,
    .view = dense_take_view,
    .release = dense_release,
    .read = dense_read,
    .host_bytes = dense_host_bytes,
    .warm = dense_warm,
    .top = dense_top,
    .scores = dense_scores,
    .scores_call = dense_scores_call,
    .part_step = dense_part_step,
    .create_writer = dense_create_writer,
    .destroy_writer = dense_destroy_writer,
    .write_rows = dense_write_rows,
    .end_part = dense_end_part,
    .open_part = dense_open_part,
    .close_part = dense_close_part,
};
