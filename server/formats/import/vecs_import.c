/* The formats of the TEXMEX data sets. A row is its length as a 32-bit integer, and then that many
 * floats (fvecs), integers (ivecs) or bytes (bvecs), all little-endian. */
#include <endian.h>
#include <math.h>

#include "core/json/number.h"
#include "server/formats/import/reader.h"

enum { LENGTH_BYTES = 4, SAMPLE_BYTES = 64 << 10 };

typedef struct {
    const import_plan *plan;
    const import_format *format;
    size_t row_bytes, rows, next_row;
} vecs_reader;

static int32_t load_integer(const char *at) {
    uint32_t word = 0;
    memcpy(&word, at, sizeof word);
    return (int32_t)le32toh(word);
}

static float load_float(const char *at) {
    int32_t bits = load_integer(at);
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static size_t row_bytes_of(const import_format *format, size_t size) {
    return LENGTH_BYTES + size * (format == &bvecs_import ? 1 : 4);
}

static status check_length(task *t, const vecs_reader *reader, const char *row) {
    size_t expected = reader->plan->chosen->size;
    if ((size_t)load_integer(row) == expected) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "invalid %s: row %zu: expected a length of %zu, got %d",
                reader->format->name, reader->next_row, expected, load_integer(row));
}

static bool has_rows_of(const byte_source *source, span sample, size_t row_bytes) {
    bool fits = source->is_partial || source->size % row_bytes == 0;
    for (size_t at = row_bytes; at + LENGTH_BYTES <= sample.size; at += row_bytes) {
        fits &= load_integer(sample.data + at) == load_integer(sample.data);
    }
    return fits;
}

/* The files do not say which of the three they are. But an integer below 2^27 reads as a float
 * under 1e-33, and an everyday float reads as an integer near a billion. */
static const import_format *likely_format(const vecs_reader *reader, span sample) {
    const byte_source *source = &reader->plan->source;
    size_t size = reader->plan->chosen->size;
    size_t row_bytes = row_bytes_of(&fvecs_import, size);
    bool has_bytes = has_rows_of(source, sample, row_bytes_of(&bvecs_import, size));
    bool has_words = has_rows_of(source, sample, row_bytes);
    if (!has_words || (has_bytes && sample.size >= 3 * row_bytes_of(&bvecs_import, size))) {
        return has_bytes ? &bvecs_import : reader->format;
    }
    size_t values = 0;
    size_t integers = 0;
    size_t floats = 0;
    for (size_t at = 0; at + 4 <= sample.size; at += 4) {
        int32_t integer = load_integer(sample.data + at);
        float magnitude = fabsf(load_float(sample.data + at));
        if (at % row_bytes != 0 && integer != 0) {
            values++;
            integers += integer > -(1 << 20) && integer < 1 << 27;
            floats += magnitude > 1e-12F && magnitude < 1e12F;
        }
    }
    if (reader->format == &ivecs_import) {
        return values > 1 && floats == values ? &fvecs_import : &ivecs_import;
    }
    return values > 0 && integers == values ? &ivecs_import : &fvecs_import;
}

static status check_start(task *t, const vecs_reader *reader) {
    const byte_source *source = &reader->plan->source;
    char *sample = NULL;
    size_t size = min_size(source->size, SAMPLE_BYTES + 2 * reader->row_bytes);
    TRY(TASK_RESERVE(t, sample, size));
    TRY(refuse_foreign_format(t, source, reader->format->name));
    TRY(byte_source_read(t, source, 0, size, sample));
    TRY(check_length(t, reader, sample));
    const import_format *likely = likely_format(reader, (span){sample, size});
    if (likely != reader->format) {
        return fail(t, STATUS_INVALID,
                    "expected %s, got what looks like %s: import it as application/x-%s",
                    reader->format->name, likely->name, likely->name);
    }
    return STATUS_OK;
}

static status open_vecs(task *t, const import_format *format, const import_plan *plan, void **state,
                        size_t *most_rows) {
    vecs_reader *reader = NULL;
    TRY(TASK_NEW(t, reader, 1));
    size_t row_bytes = row_bytes_of(format, plan->chosen->size);
    *reader = (vecs_reader){plan, format, row_bytes, plan->source.size / row_bytes, 0};
    TRY(plan->source.size >= LENGTH_BYTES ? check_start(t, reader) : STATUS_OK);
    if (plan->source.size % row_bytes != 0 && !plan->source.is_partial) {
        return fail(t, STATUS_INVALID, "invalid %s: row %zu: expected %zu bytes, got %zu",
                    format->name, reader->rows, row_bytes, plan->source.size % row_bytes);
    }
    *state = reader;
    *most_rows = reader->rows;
    return STATUS_OK;
}

static status open_fvecs(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    return open_vecs(t, &fvecs_import, plan, state, most_rows);
}

static status open_bvecs(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    return open_vecs(t, &bvecs_import, plan, state, most_rows);
}

static status open_ivecs(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    return open_vecs(t, &ivecs_import, plan, state, most_rows);
}

static status measure_vecs(task *t, const import_plan *plan, size_t *size) {
    char length[LENGTH_BYTES] = {0};
    TRY(refuse_foreign_format(t, &plan->source, "fvecs, ivecs or bvecs"));
    TRY(byte_source_read(t, &plan->source, 0, min_size(plan->source.size, sizeof length), length));
    *size = (uint32_t)load_integer(length);
    return STATUS_OK;
}

static void widen(const import_format *format, const char *values, size_t count, double *wide) {
    for (size_t i = 0; i < count; i++) {
        wide[i] = format == &fvecs_import   ? (double)load_float(values + 4 * i)
                  : format == &ivecs_import ? (double)load_integer(values + 4 * i)
                                            : (unsigned char)values[i];
    }
}

static status read_vecs(task *t, void *state, import_slice *slice) {
    vecs_reader *reader = state;
    const vector_shape *shape = reader->plan->chosen;
    size_t bytes = min_size(reader->rows - reader->next_row, slice->capacity) * reader->row_bytes;
    char *rows = NULL;
    double *wide = NULL;
    TRY(TASK_RESERVE(t, rows, bytes));
    TRY(TASK_RESERVE(t, wide, shape->size));
    TRY(byte_source_read(t, &reader->plan->source, reader->next_row * reader->row_bytes, bytes,
                         rows));
    for (const char *row = rows; row < rows + bytes; row += reader->row_bytes, reader->next_row++) {
        TRY(check_length(t, reader, row));
        widen(reader->format, row + LENGTH_BYTES, shape->size, wide);
        slice_add_row(slice, reader->next_row);
        void *cells = slice_add_vector(reader->plan, slice, shape);
        size_t good = number_store_all(wide, shape->size, shape->kind, cells);
        if (good < shape->size) {
            return fail(t, STATUS_INVALID, "row %zu, column %zu: expected %s, got %.9g",
                        reader->next_row, good, number_kind_wording(shape->kind), wide[good]);
        }
    }
    return STATUS_OK;
}

#define VECS_FORMAT(kind)                                                                          \
    {                                                                                              \
        .name = #kind, .place_name = "row", .options = "", .measure = measure_vecs,                \
        .open = open_##kind, .read = read_vecs                                                     \
    }

const import_format fvecs_import = VECS_FORMAT(fvecs);
const import_format bvecs_import = VECS_FORMAT(bvecs);
const import_format ivecs_import = VECS_FORMAT(ivecs);
