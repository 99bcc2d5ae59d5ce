/* Rows to run kernels on, with no collection around them. */
#pragma once

#include "core/vectors/vectors.h"

/* The cells are prepared already. The view lasts as long as the task. */
status selftest_view(task *t, const vector_spec *spec, const void *cells, size_t rows,
                     vector_view **out);
