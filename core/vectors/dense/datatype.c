#include "core/vectors/dense/datatype.h"

#include <math.h>

enum { FLOAT16_MOST = 65504, FLOAT16_LEAST_EXPONENT = -14, FLOAT16_FRACTION_BITS = 10 };

/* Above float32's error in a row that is scaled back, and below 1 / 255, the least by which a wrong
 * scale can miss a whole number. */
static const double RESTORING_TOLERANCE = 1e-3;
static const double LENGTH_TOLERANCE = 1e-6;

void dense_round_to_uint8(float *row, size_t size) {
    for (size_t i = 0; i < size; i++) {
        row[i] = row[i] >= 1 ? (float)(int)fminf(row[i], UINT8_MAX) : 0;
    }
}

status dense_round_to_float16(task *t, float *row, size_t size) {
    for (size_t i = 0; i < size; i++) {
        int exponent = row[i] == 0 ? 0 : ilogbf(row[i]);
        exponent = exponent < FLOAT16_LEAST_EXPONENT ? FLOAT16_LEAST_EXPONENT : exponent;
        float step = ldexpf(1, exponent - FLOAT16_FRACTION_BITS);
        float rounded = rintf(row[i] / step) * step;
        if (fabsf(rounded) > FLOAT16_MOST) {
            return fail(t, STATUS_INVALID, "expected numbers within float16's range of %d, got %g",
                        FLOAT16_MOST, row[i]);
        }
        row[i] = rounded;
    }
    return STATUS_OK;
}

static bool is_whole_when_scaled(const float *row, size_t size, double scale) {
    size_t i = 0;
    while (i < size && fabs(row[i] * scale - rint(row[i] * scale)) < RESTORING_TOLERANCE) {
        i++;
    }
    return i == size;
}

void dense_restore(const vector_spec *spec, float *row) {
    if (spec->datatype != DATATYPE_UINT8 || !metric_of(spec->distance)->is_normalised) {
        return;
    }
    double largest = 0;
    double squares = 0;
    for (size_t i = 0; i < spec->size; i++) {
        largest = fmax(largest, row[i]);
        squares += (double)row[i] * row[i];
    }
    bool is_normalised = largest > 0 && fabs(squares - 1) < LENGTH_TOLERANCE;
    for (int whole = 1; is_normalised && whole <= UINT8_MAX; whole++) {
        if (is_whole_when_scaled(row, spec->size, whole / largest)) {
            for (size_t i = 0; i < spec->size; i++) {
                row[i] = (float)rint(row[i] * (whole / largest));
            }
            return;
        }
    }
}
