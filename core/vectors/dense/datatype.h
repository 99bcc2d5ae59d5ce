/* Rows of a narrower datatype are rounded as Qdrant rounds them, and then held as float32, so that
 * one set of kernels and indexes serves all. */
#pragma once

#include "core/vectors/vectors.h"

/* Towards zero, and into 0 to 255. It comes before a row is normalised. */
void dense_round_to_uint8(float *row, size_t size);
/* To the nearest. It comes after a row is normalised, and refuses what would be infinite. */
status dense_round_to_float16(task *t, float *row, size_t size);

/* Turns a prepared row into one that a client can send again. Only a normalised row of uint8
 * changes: it becomes the shortest row of whole numbers with its direction. */
void dense_restore(const vector_spec *spec, float *row);
