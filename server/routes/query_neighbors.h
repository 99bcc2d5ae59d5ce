#pragma once

#include "core/query/proximity.h"
#include "server/http/request.h"

#define NEIGHBORS_OPTIONS                                                                          \
    "using filter limit params exact probes rescore include_self " PROXIMITY_OPTIONS

/* POST points/neighbors. */
status post_neighbors(task *t, request *r);
