/* From a request to the rows it is about: shared by every route under /collections/{name}. */
#pragma once

#include "core/collection/catalog.h"
#include "core/query/matrix.h"
#include "server/http/request.h"

typedef struct {
    collection *collection;
    const snapshot *snapshot;
    const vector_field *field; /* these two are set by target_read() */
    const filter *filter;
    row_mask mask; /* set by target_select() */
} target;

/* The collection named in the path, as it is now, if its strict mode admits the request. */
status target_open(task *t, request *r, target *out);
/* Reads `using` and `filter` from the options. */
status target_read(task *t, target *aim, const json *options);
/* The same, and finds the rows that pass. */
status target_select(task *t, target *aim, const json *options);
/* All that the options and the body of a matrix route say. Honours `input: features`. *out holds
 * the default limit. */
status target_matrix_query(task *t, request *r, target *aim, const json *options,
                           matrix_query *out);
/* Reads `params` from the options; `exact`, `probes` and `rescore` may also stand alone. */
status read_search_params(task *t, const json *options, search_params *out);

enum { DEFAULT_LIMIT = 10 };
