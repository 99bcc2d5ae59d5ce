/* Reading a stored row, alike on every back end. Each number stands for exactly one float32, so
 * all that follows is the same for every datatype.
 *
 * A row of uint8 begins with the float that a byte of 1 stands for, which is not 1 only in a
 * normalised row. It is padded to a multiple of 4 bytes. */
#pragma once

#include "core/compute/block.h"
#include "core/compute/operations/datatype.h"

/* A back end whose compiler wants more qualifiers defines this first. */
#ifndef DENSE_SHARED
#define DENSE_SHARED static inline
#endif

enum {
    FLOAT16_SIGN = 0x8000,
    FLOAT16_FRACTION_BITS = 10,
    FLOAT16_SHIFT = 23 - FLOAT16_FRACTION_BITS, /* to a float32's bits */
    FLOAT16_REBIAS = (127 - 15) << 23
};

DENSE_SHARED size_t dense_row_bytes(datatype type, size_t size) {
    switch (type) {
    case DATATYPE_FLOAT16: return size * sizeof(uint16_t);
    case DATATYPE_UINT8: return sizeof(float) + (size + 3) / 4 * 4;
    default: return size * sizeof(float);
    }
}

/* Stored numbers are finite. */
DENSE_SHARED float float_of_float16(uint16_t half) {
    uint32_t magnitude = half % FLOAT16_SIGN;
    uint32_t bits = (magnitude << FLOAT16_SHIFT) + FLOAT16_REBIAS;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    value = magnitude >> FLOAT16_FRACTION_BITS ? value : (float)magnitude * 0x1p-24F;
    return half & FLOAT16_SIGN ? -value : value;
}

DENSE_SHARED float dense_cell(datatype type, const void *row, size_t at) {
    const float *floats = (const float *)row;
    switch (type) {
    case DATATYPE_FLOAT16: return float_of_float16(((const uint16_t *)row)[at]);
    case DATATYPE_UINT8: return floats[0] * (float)((const uint8_t *)(floats + 1))[at];
    default: return floats[at];
    }
}

/* Chunk i of a table holds the rows from i << chunk_shift. */
DENSE_SHARED const void *dense_row_in(const void *chunk, size_t chunk_shift, size_t row_bytes,
                                      size_t row) {
    return (const char *)chunk + (row & (((size_t)1 << chunk_shift) - 1)) * row_bytes;
}

static inline void dense_widen(datatype type, const void *row, size_t size, float *out) {
    if (type == DATATYPE_FLOAT32) {
        memcpy(out, row, size * sizeof *out);
        return;
    }
    for (size_t at = 0; at < size; at++) {
        out[at] = dense_cell(type, row, at);
    }
}
