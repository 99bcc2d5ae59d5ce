#pragma once

#include "server/http/request.h"

#define NEIGHBORS_OPTIONS "using filter limit params exact probes rescore include_self"

/* POST points/neighbors. */
status post_neighbors(task *t, request *r);
