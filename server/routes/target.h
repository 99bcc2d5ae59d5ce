/* From a request to the rows it is about: shared by every route under /collections/{name}. */
#pragma once

#include "core/collection/catalog.h"
#include "core/search/search.h"
#include "server/http/request.h"

typedef struct {
    collection *collection;
    const snapshot *snapshot;
    const vector_field *field; /* these two are set by target_select() */
    row_mask mask;
} target;

/* The collection named in the path, as it is now. */
status target_open(task *t, request *r, target *out);
/* Reads `using` and `filter` from the options. */
status target_select(task *t, target *aim, const json *options);
/* The prepared queries of a matrix route, after target_select(). Honours `input: features`. */
status target_queries(task *t, request *r, const target *aim, const json *options, matrix *out);
/* Reads `params` from the options; `exact`, `probes` and `rescore` may also stand alone. */
status read_search_params(task *t, const json *options, search_params *out);
