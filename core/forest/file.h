/* Model files: XGBoost's, as JSON or UBJSON, and LightGBM's text, told apart by their content. */
#pragma once

#include "core/forest/model.h"

/* Refuses any other file by its name, and says how to convert it. */
status forest_file_measure(task *t, span file, size_t *trees, size_t *features);
/* The file's first `trees` trees. The caller owns the result. */
status forest_file_read(task *t, span file, size_t trees, forest_model **out);
