/* The queries that are made of vectors. Each vector is given in full, or as the id of a point. */
#pragma once

#include "server/routes/target.h"

/* What the nodes of one search share while it is read. */
typedef struct {
    catalog *collections;
    target aim;
    size_t group_size; /* multiplies the limits of prefetches; zero without groups */
    /* The collection's points that any node took a vector from. No node may find them. */
    id_list *mentioned;
    size_t mentioned_room;
    const point_id *missing; /* whose absence failed the reading */
    size_t depth, prefetch_count;
    /* Of the node that is being read. */
    search_params params;
    const void *unweighted; /* the vector of a nearest source, before IDF */
} planner;

/* Opens the collection that a string names. The search's own is seen at the same moment. */
status planner_open(task *t, const planner *p, const json *name, const char *what, target *out);

/* Sets the node's kind and arguments from the body of a search, or of a prefetch. */
typedef status query_reader(task *t, planner *p, const json *body, query_node *node);

/* For each kind of `query`. */
query_reader read_nearest_query, read_recommend_query, read_discover_query, read_context_query;
query_reader read_feedback_query;
/* For the older routes, which have the same fields in the body itself. */
query_reader read_older_search, read_older_recommend, read_older_discover;
