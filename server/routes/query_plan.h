/* One search, as read from a request in either of Qdrant's two forms. */
#pragma once

#include "server/routes/point_reply.h"

/* Gives the tree to run, and how to show its points. */
typedef status search_reader(task *t, const json *body, const snapshot *s, query_node *tree,
                             point_form *form);

/* The body of points/query. */
search_reader read_query;
/* The body of the older points/search. */
search_reader read_search;
