/* The fvecs format of the TEXMEX data sets: each row is its length, then that many floats, all in
 * little-endian words of four bytes. */
#include <endian.h>

#include "core/json/number.h"
#include "server/formats/import/reader.h"

typedef struct {
    const import_plan *plan;
    size_t row_words, rows, next_row;
} fvecs_reader;

static status check_length(task *t, const fvecs_reader *reader, uint32_t word) {
    size_t expected = reader->plan->chosen->size;
    if (le32toh(word) == expected) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "invalid fvecs: row %zu: expected a length of %zu, got %d",
                reader->next_row, expected, (int32_t)le32toh(word));
}

static status open_fvecs(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    fvecs_reader *reader = NULL;
    TRY(TASK_NEW(t, reader, 1));
    size_t row_bytes = (plan->chosen->size + 1) * sizeof(uint32_t);
    *reader = (fvecs_reader){plan, plan->chosen->size + 1, plan->source.size / row_bytes, 0};
    uint32_t length = 0;
    if (plan->source.size >= sizeof length) {
        TRY(refuse_foreign_format(t, &plan->source, "fvecs"));
        TRY(byte_source_read(t, &plan->source, 0, sizeof length, &length));
        TRY(check_length(t, reader, length));
    }
    if (plan->source.size % row_bytes != 0) {
        return fail(t, STATUS_INVALID, "invalid fvecs: row %zu: expected %zu bytes, got %zu",
                    reader->rows, row_bytes, plan->source.size % row_bytes);
    }
    *state = reader;
    *most_rows = reader->rows;
    return STATUS_OK;
}

static status read_row(task *t, fvecs_reader *reader, const uint32_t *words, double *wide,
                       import_slice *slice) {
    const vector_shape *shape = reader->plan->chosen;
    TRY(check_length(t, reader, words[0]));
    for (size_t i = 0; i < shape->size; i++) {
        uint32_t bits = le32toh(words[i + 1]);
        float value = 0;
        memcpy(&value, &bits, sizeof value);
        wide[i] = value;
    }
    slice_add_row(slice, reader->next_row);
    void *cells = slice_add_vector(reader->plan, slice, shape);
    size_t good = number_store_all(wide, shape->size, shape->kind, cells);
    if (good < shape->size) {
        return fail(t, STATUS_INVALID, "row %zu, column %zu: expected %s, got %.9g",
                    reader->next_row, good, number_kind_wording(shape->kind), wide[good]);
    }
    reader->next_row++;
    return STATUS_OK;
}

static status read_fvecs(task *t, void *state, import_slice *slice) {
    fvecs_reader *reader = state;
    size_t rows = min_size(reader->rows - reader->next_row, slice->capacity);
    size_t row_bytes = reader->row_words * sizeof(uint32_t);
    uint32_t *words = NULL;
    double *wide = NULL;
    TRY(TASK_RESERVE(t, words, rows * reader->row_words));
    TRY(TASK_RESERVE(t, wide, reader->row_words));
    TRY(byte_source_read(t, &reader->plan->source, reader->next_row * row_bytes, rows * row_bytes,
                         words));
    for (size_t row = 0; row < rows; row++) {
        TRY(read_row(t, reader, words + row * reader->row_words, wide, slice));
    }
    return STATUS_OK;
}

const import_format fvecs_import = {
    .place_name = "row", .options = "", .open = open_fvecs, .read = read_fvecs};
