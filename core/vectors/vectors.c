/* What is the same for the rows of every kind. */
#include "core/vectors/vectors.h"

enum { FLOAT_EXPONENT = 0x7f800000 };

const vector_kind *vector_kind_of(const vector_spec *spec) {
    static const vector_kind *const kinds[FORM_COUNT] = {[FORM_SPARSE] = &sparse_vectors,
                                                         [FORM_MULTI] = &multi_vectors,
                                                         [FORM_PLACEHOLDER] = &placeholder_vectors};
    return spec->form == FORM_PLAIN ? metric_of(spec->distance)->kind : kinds[spec->form];
}

status vector_expect_plain(task *t, const vector_spec *spec, const char *what) {
    if (!spec_is_ragged(spec)) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "%s needs vectors of one length, but \"%.200s\" is %s", what,
                spec->name, spec->form == FORM_SPARSE ? "sparse" : "a multivector");
}

status vector_prepare(task *t, const vector_spec *spec, void *cells) {
    const vector_kind *kind = vector_kind_of(spec);
    size_t bad_row = 0;
    return kind->ragged
               ? kind->ragged->prepare(t, spec, cells)
               : kind->prepare(t, spec, &(matrix){kind->cells, 1, spec->size, cells}, &bad_row);
}

status vector_average(task *t, const vector_spec *spec, example_rows examples, const void **cells) {
    const vector_kind *kind = vector_kind_of(spec);
    if (!kind->average) {
        return fail(t, STATUS_INVALID, "%s vectors have no average; choose another strategy",
                    distance_name(spec->distance));
    }
    char *row = NULL;
    TRY(TASK_RESERVE(t, row, row_bytes(spec)));
    TRY(kind->average(t, spec, examples, row));
    *cells = row;
    return vector_prepare(t, spec, row);
}

size_t vector_bytes(const vector_spec *spec, const void *cells, size_t rows) {
    size_t bytes = rows * row_bytes(spec);
    for (size_t i = 0; spec_is_ragged(spec) && i < rows; i++) {
        bytes += ((const span *)cells)[i].size;
    }
    return bytes;
}

/* In steps of a fixed length, which compilers vectorise at -O2. */
bool floats_are_finite(const void *floats, size_t count) {
    enum { STEP = 32 };
    const uint32_t *cells = floats;
    uint32_t found = 0;
    size_t done = 0;
    for (; done + STEP <= count; done += STEP) {
        for (size_t i = 0; i < STEP; i++) {
            found |= (cells[done + i] & FLOAT_EXPONENT) == FLOAT_EXPONENT;
        }
    }
    for (; done < count; done++) {
        found |= (cells[done] & FLOAT_EXPONENT) == FLOAT_EXPONENT;
    }
    return !found;
}

bool vector_rows_are_sound(const vector_spec *spec, const void *cells, size_t rows) {
    const vector_kind *kind = vector_kind_of(spec);
    if (!kind->ragged) {
        return kind->cells == NUMBERS_LEAF || floats_are_finite(cells, rows * spec->size);
    }
    bool is_sound = true;
    for (size_t i = 0; i < rows && is_sound; i++) {
        is_sound = kind->ragged->is_sound(spec->size, ((const span *)cells)[i]);
    }
    return is_sound;
}
