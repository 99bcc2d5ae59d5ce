#include "core/vectors/dense/datatype.h"

#include <math.h>

#include "core/compute/operations/dense_cells.h"

enum { FLOAT16_MOST = 65504, FLOAT16_LEAST_EXPONENT = -14 };

/* Above float32's error in a row that is scaled back, and below 1 / 255, the least by which a wrong
 * scale can miss a whole number. */
static const double RESTORING_TOLERANCE = 1e-3;
static const double LENGTH_TOLERANCE = 1e-6;

static uint8_t byte_of(double value) {
    return value >= UINT8_MAX ? UINT8_MAX : value >= 1 ? (uint8_t)value : 0;
}

void dense_round_to_uint8(float *row, size_t size) {
    for (size_t i = 0; i < size; i++) {
        row[i] = byte_of(row[i]);
    }
}

static unsigned common_divisor(unsigned a, unsigned b) {
    while (b > 0) {
        unsigned rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static float unit_of(uint64_t squares) {
    return squares > 0 ? (float)(1 / sqrt((double)squares)) : 1;
}

/* Rows of one direction become the same shortest row first, which is the one that is restored. */
void dense_normalise_uint8(float *row, size_t size) {
    unsigned divisor = 0;
    uint64_t squares = 0;
    for (size_t i = 0; i < size; i++) {
        divisor = divisor == 1 ? 1 : common_divisor(divisor, (unsigned)row[i]);
        squares += (uint64_t)(row[i] * row[i]);
    }
    float unit = unit_of(divisor > 0 ? squares / divisor / divisor : 0);
    for (size_t i = 0; divisor > 0 && i < size; i++) {
        row[i] = unit * (row[i] / (float)divisor);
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

/* What turns a normalised row of uint8 into its shortest whole numbers; 1 for any other row. */
static double restoring_scale(const float *row, size_t size) {
    double largest = 0;
    double squares = 0;
    for (size_t i = 0; i < size; i++) {
        largest = row[i] > largest ? row[i] : largest;
        squares += (double)row[i] * row[i];
    }
    bool is_normalised = largest > 0 && fabs(squares - 1) < LENGTH_TOLERANCE;
    for (int whole = 1; is_normalised && whole <= UINT8_MAX; whole++) {
        if (is_whole_when_scaled(row, size, whole / largest)) {
            return whole / largest;
        }
    }
    return 1;
}

void dense_restore(const vector_spec *spec, float *row) {
    if (spec->datatype != DATATYPE_UINT8 || !metric_of(spec->distance)->is_normalised) {
        return;
    }
    double scale = restoring_scale(row, spec->size);
    for (size_t i = 0; scale != 1 && i < spec->size; i++) {
        row[i] = (float)rint(row[i] * scale);
    }
}

static void pack_uint8(const float *row, size_t size, float *out) {
    uint8_t *bytes = memset(out + 1, 0, round_up(size, sizeof *out));
    double scale = restoring_scale(row, size);
    uint64_t squares = 0;
    for (size_t i = 0; i < size; i++) {
        bytes[i] = byte_of(row[i] * scale + RESTORING_TOLERANCE);
        squares += (uint64_t)bytes[i] * bytes[i];
    }
    *out = scale == 1 ? 1 : unit_of(squares);
}

static void pack_float16(const float *row, size_t size, uint16_t *out) {
    for (size_t i = 0; i < size; i++) {
        float magnitude = fabsf(row[i]) < FLOAT16_MOST ? fabsf(row[i]) : FLOAT16_MOST;
        uint32_t bits = 0;
        memcpy(&bits, &magnitude, sizeof bits);
        bits = magnitude < 0x1p-14F ? (uint32_t)(magnitude * 0x1p24F)
                                    : (bits - FLOAT16_REBIAS) >> FLOAT16_SHIFT;
        out[i] = (uint16_t)(signbit(row[i]) ? bits | FLOAT16_SIGN : bits);
    }
}

void dense_pack(datatype type, size_t size, const float *rows, size_t count, void *out) {
    if (type == DATATYPE_FLOAT32) {
        memcpy(out, rows, count * size * sizeof *rows);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        void *row = (char *)out + i * dense_row_bytes(type, size);
        if (type == DATATYPE_FLOAT16) {
            pack_float16(rows + i * size, size, row);
        } else {
            pack_uint8(rows + i * size, size, row);
        }
    }
}
