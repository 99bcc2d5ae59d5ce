/* The list of route tables. X(name) stands for name_routes[]. */
#include "server/routes/routes.h"

/* clang-format off */
#define ROUTE_TABLES(X) \
    X(collection) \
    X(vector_name) \
    X(alias) \
    X(cluster) \
    X(telemetry) \
    X(point) \
    X(edit) \
    X(query) \
    X(query_summary) \
    X(query_matrix) \
    X(import) \
    X(vector_index) \
    X(voicing) \
    X(score) \
    X(forest) \
    X(density) \
    X(decoder) \
    X(decoding) \
    X(dashboard) \
    X(openapi) \
    X(snapshot) \
    X(status)
/* clang-format on */

#define DECLARE_TABLE(name) extern const route name##_routes[];
ROUTE_TABLES(DECLARE_TABLE)

#define LIST_TABLE(name) name##_routes,
const route *const route_tables[] = {ROUTE_TABLES(LIST_TABLE) NULL};
