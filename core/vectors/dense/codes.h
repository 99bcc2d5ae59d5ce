/* Rows and queries as int8 codes, with the terms that bound what the codes miss. */
#pragma once

#include "core/vectors/dense/rows.h"

/* Wider rows get no copy: their products could overflow 32 bits. */
enum { DENSE_MOST_CODED_SIZE = 65536 };

/* The layout of a table with no rows yet. */
dense_layout dense_layout_of(const vector_spec *spec, size_t chunk_shift);
/* Whether such rows can have an int8 copy. */
bool dense_is_codable(const vector_spec *spec);

/* The rows that a centre is chosen from, spread evenly over those there are. */
enum { DENSE_CENTRE_SAMPLES = 63 };

/* `room` is 2 x size floats, and the frame points into it. */
void dense_choose_frame(instruction_set isa, const dense_layout *layout, const void *const *samples,
                        float *room, dense_frame *frame);
/* The same, where `room` begins with the centre. */
void dense_frame_at(instruction_set isa, size_t size, float *room, dense_frame *frame);

/* Codes 16 consecutive stored rows, into a panel of each plane. */
void dense_code_panel(instruction_set isa, const dense_layout *layout, const dense_frame *frame,
                      const void *cells, char *const panels[DENSE_PLANES]);

/* Fills `centred` (size floats) and `codes` (whole strips). */
dense_terms dense_code_query(instruction_set isa, const dense_view *view, const float *query,
                             float *centred, int8_t *codes);
