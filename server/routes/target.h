/* From a request to the rows it is about: shared by every route under /collections/{name}. */
#pragma once

#include "core/collection/catalog.h"
#include "core/query/search.h"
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

enum { DEFAULT_LIMIT = 10 };

/* STATUS_NOT_FOUND if no point has the id. */
status find_point(task *t, const snapshot *s, point_id id, uint32_t *slot);
/* The slots of a range of ids that pass the `filter` of the options. */
status list_points(task *t, const snapshot *s, const json *options, id_range range,
                   uint32_t **slots, size_t *count);
