/* Tuned constants of the leaf kernels. Set by `./dev bench leaves` on two Zen 3 cores. */
#pragma once

/* One core's time for a query against one cell, sealed and plain. */
#define LEAF_SEALED_CELL_SECONDS 1e-11
#define LEAF_PLAIN_CELL_SECONDS 6e-11

enum {
    /* From this many queries, nearly every plane is read, so they are fetched in order. */
    LEAF_STREAM_FROM_QUERIES = 4,
    /* With fewer, how far ahead their own planes are fetched. */
    LEAF_FETCH_AHEAD_TREES = 4,
    /* The queries that share one pass over a chunk: their counts stay in the second cache. */
    LEAF_QUERIES_A_PASS = 64
};
