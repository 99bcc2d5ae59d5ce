/* The functions of sparse_vectors that work on single rows. */
#pragma once

#include "core/vectors/sparse/sparse.h"

status sparse_prepare(task *t, const vector_spec *spec, span *numbers);
bool sparse_is_sound(size_t size, span numbers);
status sparse_average(task *t, const vector_spec *spec, example_rows examples, void *cells);
