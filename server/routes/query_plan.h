/* One search, as read from a request in any of Qdrant's forms. */
#pragma once

#include "core/query/groups.h"
#include "server/routes/query_vectors.h"
#include "server/routes/ranking_reply.h"

/* A form of request. */
typedef struct {
    const char *fields; /* those of its own, parted by spaces */
    query_reader *read;
} search_dialect;

/* points/query, and the older points/search, points/recommend and points/discover. */
extern const search_dialect query_dialect, nearest_dialect, recommend_dialect, discover_dialect;

/* The whole body of a request for one list of points. */
status read_search(task *t, planner *p, const search_dialect *dialect, const json *body,
                   query_node *tree, ranking_form *form);

/* The same for groups of points. The caller reads `with_lookup`. */
status read_grouped_search(task *t, planner *p, const search_dialect *dialect, const json *body,
                           grouping *groups, query_node *tree, ranking_form *form);

/* A key, or an object that has it with a direction and a start. */
status read_order_by(task *t, const json *node, value_order_source *out);
