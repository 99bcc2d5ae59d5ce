/* A .npy array as a matrix: any real type, byte order and memory order, trailing axes flattened. */
#pragma once

#include "core/base/matrix.h"
#include "server/formats/npy_header.h"

typedef struct {
    byte_source source;
    npy_header header;
    size_t rows, columns;
} npy_matrix;

/* Rows must have `columns` values (zero: any). A flat array is one row if it is that long, and one
 * column otherwise. */
status npy_open(task *t, const byte_source *source, size_t columns, npy_matrix *out);

/* Fills out->rows rows of out->kind, starting with the array's row `first`. */
status npy_read_rows(task *t, const npy_matrix *array, size_t first, const matrix *out);
/* The whole array, in the task. */
status npy_read_matrix(task *t, const npy_matrix *array, number_kind kind, matrix *out);
