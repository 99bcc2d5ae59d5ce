/* Rows and queries as int8 codes, with the terms that bound what the codes miss. */
#pragma once

#include "core/vectors/dense/rows.h"

/* Wider rows get no copy: their products could overflow 32 bits. */
enum { DENSE_MOST_CODED_SIZE = 65536 };

/* Centres the frame on the view's rows. `room` is 2 x size floats, and the frame points into it. */
void dense_choose_frame(instruction_set isa, const vector_view *view, float *room,
                        dense_frame *frame);

/* Codes the 16 rows from `first_row`. */
void dense_code_panel(instruction_set isa, const dense_view *view, size_t first_row,
                      dense_panel *panel);

/* Fills `centred` (size floats) and `codes` (whole quads). */
dense_terms dense_code_query(instruction_set isa, const dense_view *view, const float *query,
                             float *centred, int8_t *codes);
