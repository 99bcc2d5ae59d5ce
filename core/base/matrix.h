/* Numbers read from a client, in rows. The kind says how they are held and which are accepted. */
#pragma once

#include "core/base/common.h"

typedef enum {
    NUMBERS_FLOAT,         /* float, finite */
    NUMBERS_FLOAT_OR_GAP,  /* float; null or NaN is kept as NaN */
    NUMBERS_DOUBLE,        /* double, finite */
    NUMBERS_DOUBLE_OR_GAP, /* double; null or NaN is kept as NaN */
    NUMBERS_LEAF           /* uint32_t: a whole number, not negative; 7.0 will do */
} number_kind;

typedef struct {
    number_kind kind;
    size_t rows, columns;
    void *data; /* row after row */
} matrix;

static inline size_t number_bytes(number_kind kind) {
    return kind == NUMBERS_DOUBLE || kind == NUMBERS_DOUBLE_OR_GAP ? 8 : 4;
}

static inline void *matrix_row(const matrix *m, size_t row) {
    return (char *)m->data + row * m->columns * number_bytes(m->kind);
}
