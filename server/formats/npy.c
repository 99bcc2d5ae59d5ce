/* Items are widened to double a run at a time, so that one set of rules judges every dtype. */
#include "server/formats/npy.h"

#include <math.h>

#include "core/compute/operations/dense_cells.h"
#include "core/json/number.h"

enum {
    RUN_ITEMS = 8192,
    TILE_COLUMNS = 16 /* turned together, so that each row gets whole cache lines */
};

typedef struct {
    const npy_matrix *array;
    number_kind kind;
    unsigned char *raw;
    double *wide;
} converter;

status npy_open(task *t, const byte_source *source, size_t columns, npy_matrix *out) {
    *out = (npy_matrix){.source = *source, .columns = 1};
    const npy_header *header = &out->header;
    TRY(npy_read_header(t, source, &out->header));
    if (header->type == 'U' || header->type == 'S') {
        return fail(t, STATUS_INVALID, "expected a float, integer or boolean dtype, got text");
    }
    if (header->rank == 0) {
        return fail(t, STATUS_INVALID, "expected an array of rows, got a single number");
    }
    out->rows = header->shape[0];
    for (size_t axis = 1; axis < header->rank; axis++) {
        out->columns = multiply_sizes(out->columns, header->shape[axis]);
    }
    if (source->is_partial && header->rank > 1 && out->columns > 0) {
        if (header->is_fortran) {
            return fail(t, STATUS_INVALID, "partial: an array in Fortran order must come whole");
        }
        out->rows = (source->size - header->data_offset) / header->item_bytes / out->columns;
    }
    if (header->rank == 1 && columns > 1) {
        out->columns = out->rows ? out->rows : columns;
        out->rows = min_size(out->rows, 1);
    }
    if (columns != 0 && out->columns != columns) {
        return fail(t, STATUS_INVALID, "expected rows of %zu values, got %zu rows of %zu", columns,
                    out->rows, out->columns);
    }
    return STATUS_OK;
}

static void swap_bytes(unsigned char *items, size_t count, size_t bytes) {
    for (; count-- > 0; items += bytes) {
        for (size_t low = 0, high = bytes - 1; low < high; low++, high--) {
            unsigned char kept = items[low];
            items[low] = items[high];
            items[high] = kept;
        }
    }
}

/* Unlike a stored number, an item may be infinite or NaN. */
static double half_to_double(uint16_t bits) {
    enum { INFINITE = 0x7c00 };
    if (bits % FLOAT16_SIGN < INFINITE) {
        return float_of_float16(bits);
    }
    double size = bits % FLOAT16_SIGN == INFINITE ? INFINITY : NAN;
    return bits & FLOAT16_SIGN ? -size : size;
}

#define WIDEN(letter, item, convert)                                                               \
    if (header->type == (letter) && header->item_bytes == sizeof(item)) {                          \
        for (size_t i = 0; i < count; i++) {                                                       \
            wide[i] = convert(((const item *)raw)[i]);                                             \
        }                                                                                          \
    }

static void widen(const npy_header *header, const void *raw, size_t count, double *wide) {
    WIDEN('b', uint8_t, (bool))
    WIDEN('i', int8_t, (double))
    WIDEN('i', int16_t, (double))
    WIDEN('i', int32_t, (double))
    WIDEN('i', int64_t, (double))
    WIDEN('u', uint8_t, (double))
    WIDEN('u', uint16_t, (double))
    WIDEN('u', uint32_t, (double))
    WIDEN('u', uint64_t, (double))
    WIDEN('f', uint16_t, half_to_double)
    WIDEN('f', float, (double))
    WIDEN('f', double, (double))
    WIDEN('f', long double, (double))
}

/* Where a row's value lies among the columns of a Fortran-order array, whose axes run backwards. */
static size_t stored_column(const npy_header *header, size_t column) {
    size_t stored = 0;
    for (size_t axis = header->rank; axis-- > 1;) {
        stored = stored * header->shape[axis] + column % header->shape[axis];
        column /= header->shape[axis];
    }
    return stored;
}

/* Converts up to RUN_ITEMS values from one cell on: along the rows, or in Fortran order down. */
static status read_run(task *t, const converter *c, size_t row, size_t column, size_t count,
                       void *cells) {
    const npy_matrix *array = c->array;
    const npy_header *header = &array->header;
    bool down = header->is_fortran && header->rank > 1;
    size_t item =
        down ? stored_column(header, column) * array->rows + row : row * array->columns + column;
    TRY(byte_source_read(t, &array->source, header->data_offset + item * header->item_bytes,
                         count * header->item_bytes, c->raw));
    if (header->is_swapped) {
        swap_bytes(c->raw, count, header->item_bytes);
    }
    widen(header, c->raw, count, c->wide);
    size_t good = number_store_all(c->wide, count, c->kind, cells);
    if (good == count) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "row %zu, column %zu: expected %s, got %.15g",
                down ? row + good : (item + good) / array->columns,
                down ? column : (item + good) % array->columns, number_kind_wording(c->kind),
                c->wide[good]);
}

static status read_along(task *t, const converter *c, size_t first, const matrix *out) {
    size_t total = out->rows * out->columns;
    for (size_t done = 0; done < total; done += RUN_ITEMS) {
        TRY(read_run(t, c, first, done, min_size(total - done, RUN_ITEMS),
                     (char *)out->data + done * number_bytes(out->kind)));
    }
    return STATUS_OK;
}

/* `tile` holds one column of the matrix in each of its rows. */
static inline void turn_tile(const matrix *tile, size_t rows, char *out, size_t stride,
                             size_t bytes) {
    const char *in = tile->data;
    size_t columns = tile->rows;
    size_t step = tile->columns * bytes;
    for (size_t row = 0; row < rows; row++, in += bytes, out += stride) {
        for (size_t column = 0; column < columns; column++) {
            memcpy(out + column * bytes, in + column * step, bytes);
        }
    }
}

static status read_down(task *t, const converter *c, size_t first, const matrix *out) {
    size_t bytes = number_bytes(out->kind);
    /* The padding keeps a tile's rows from sharing cache sets. */
    matrix tile = {out->kind, TILE_COLUMNS, min_size(out->rows, RUN_ITEMS) + 16, NULL};
    if (!(tile.data = task_allocate(t, tile.rows * tile.columns, bytes))) {
        return STATUS_NO_MEMORY;
    }
    for (size_t row = 0; row < out->rows; row += RUN_ITEMS) {
        size_t rows = min_size(out->rows - row, RUN_ITEMS);
        for (size_t column = 0; column < out->columns; column += TILE_COLUMNS) {
            tile.rows = min_size(out->columns - column, TILE_COLUMNS);
            for (size_t i = 0; i < tile.rows; i++) {
                TRY(read_run(t, c, first + row, column + i, rows, matrix_row(&tile, i)));
            }
            char *corner = (char *)matrix_row(out, row) + column * bytes;
            if (bytes == 4) {
                turn_tile(&tile, rows, corner, out->columns * 4, 4);
            } else {
                turn_tile(&tile, rows, corner, out->columns * 8, 8);
            }
        }
    }
    return STATUS_OK;
}

status npy_read_rows(task *t, const npy_matrix *array, size_t first, const matrix *out) {
    size_t items = min_size(out->rows * out->columns, RUN_ITEMS);
    converter c = {array, out->kind, NULL, NULL};
    TRY(TASK_RESERVE(t, c.raw, items * array->header.item_bytes));
    TRY(TASK_RESERVE(t, c.wide, items));
    bool down = array->header.is_fortran && array->header.rank > 1;
    return down && items > 0 ? read_down(t, &c, first, out) : read_along(t, &c, first, out);
}

status npy_read_matrix(task *t, const npy_matrix *array, number_kind kind, matrix *out) {
    *out = (matrix){kind, array->rows, array->columns, NULL};
    out->data = task_allocate(t, array->rows * array->columns, number_bytes(kind));
    return out->data ? npy_read_rows(t, array, 0, out) : STATUS_NO_MEMORY;
}
