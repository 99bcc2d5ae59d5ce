/* Routes that take a matrix: {"queries": [[...]], options}, or a .npy body with the options in the
 * query string. The options come first, because they say what kind of numbers the matrix holds. */
#pragma once

#include "core/forest/model.h"
#include "server/http/request.h"

/* Refuses an option outside `known`, words parted by spaces. `queries` and `field` are implied. */
status matrix_request_options(task *t, request *r, const char *known, const json **options);

/* Rows of exactly `columns` numbers (zero: any), within the batch limit. The caller may change
 * them in place. */
status matrix_request_queries(task *t, request *r, const json *options, number_kind kind,
                              size_t columns, matrix *out);
/* The same for a model's features. In JSON, a row may also be an object that has them by name. */
status matrix_request_features(task *t, request *r, const json *options, const forest_model *model,
                               matrix *out);
