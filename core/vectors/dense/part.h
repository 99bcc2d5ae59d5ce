/* Dense rows in a segment: the cells row after row, the two planes of their panels, and the
 * centre. See vector_kind for what each function promises. */
#pragma once

#include "core/vectors/dense/rows.h"

enum { DENSE_CELL_SECTION, DENSE_FRAME_SECTION, DENSE_FIRST_PLANE_SECTION };

/* Panels can be made again from the cells, so their layout has a version of its own. */
enum { DENSE_PANEL_LAYOUT = 2, DENSE_LEAST_SHIFT = 8 };

/* The centre follows it. */
typedef struct {
    uint64_t panel_layout;
    double spread; /* the mean squared distance to the centre, of the rows it was chosen from */
} dense_frame_header;

typedef struct {
    vector_part base;
    const mapped_file *file;
    dense_layout layout;
    const char *cells;
    const char *planes[DENSE_PLANES]; /* NULL if such rows have no copy */
    dense_frame frame;
    double spread;
    /* As the newest table cut it. */
    size_t chunk_shift, chunk_count;
    dense_chunk **chunks;
    float frame_room[];
} dense_part;

size_t dense_largest_shift(const vector_spec *spec);
/* With one reference, and no memory for rows. NULL if there is none for itself. */
dense_chunk *dense_chunk_create(const task *t, size_t capacity);
void dense_chunk_release(dense_chunk *chunk);
/* Chunks of the same size as before are kept, and with them the GPU's copies. */
status dense_part_cut(task *t, dense_part *part, size_t chunk_shift);

size_t dense_part_step(const vector_spec *spec);
status dense_open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                       vector_part **out);
void dense_close_part(vector_part *base);

status dense_create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                           vector_writer **out);
void dense_destroy_writer(vector_writer *base);
status dense_write_rows(task *t, vector_writer *base, vector_sink to, const void *cells,
                        size_t rows);
status dense_end_part(task *t, vector_writer *base, vector_sink to);
