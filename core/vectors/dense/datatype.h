/* Rows of a narrower datatype are rounded as Qdrant rounds them. They are passed about as float32,
 * and packed without loss where they are held. */
#pragma once

#include "core/vectors/vectors.h"

/* Towards zero, and into 0 to 255. It comes before a row is normalised. */
void dense_round_to_uint8(float *row, size_t size);
/* Normalises such a row, to numbers that dense_pack() keeps exactly. */
void dense_normalise_uint8(float *row, size_t size);
/* To the nearest. It comes after a row is normalised, and refuses what would be infinite. */
status dense_round_to_float16(task *t, float *row, size_t size);

/* Turns a prepared row into one that a client can send again. Only a normalised row of uint8
 * changes: it becomes the shortest row of whole numbers with its direction. */
void dense_restore(const vector_spec *spec, float *row);

/* Writes prepared rows as dense_cell() reads them. */
void dense_pack(datatype type, size_t size, const float *rows, size_t count, void *out);
