/* The storage half of dense_vectors. See vector_kind for what each function promises. */
#pragma once

#include "core/vectors/vectors.h"

status dense_create(task *t, const vector_spec *spec, vector_table **out);
/* With chunks of 1 << chunk_shift rows, 256 or more, so that a small test can span several. */
status dense_create_chunked(task *t, const vector_spec *spec, size_t chunk_shift,
                            vector_table **out);
status dense_create_over(task *t, const vector_spec *spec, sealed_rows sealed, vector_table **out);
void dense_destroy(vector_table *base);
status dense_append(task *t, vector_table *base, const void *cells, size_t rows);
void dense_truncate(vector_table *base, size_t rows);
status dense_take_view(task *t, vector_table *base, vector_view **out);
void dense_release(vector_view *view);
void dense_read(const vector_view *view, size_t first_row, size_t rows, void *cells);
size_t dense_host_bytes(const vector_view *view);
