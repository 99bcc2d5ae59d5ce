/* Tuned constants of the leaf kernels, from the data of `./dev bench leaves` on Zen 3. */
#pragma once

/* One core's time for a query against one cell, in a batch of 32. */
#define LEAF_SEALED_CELL_SECONDS 8e-12
#define LEAF_PLAIN_CELL_SECONDS 4e-11

enum {
    /* A lone query waits on memory, and takes as long as five in a batch. */
    LEAF_FETCH_COST_IN_QUERIES = 4,
    /* From this many queries, all planes are fetched in order: 8 queries take 6.1 ms that way, and
     * 3 that fetch only their own take 5.3. */
    LEAF_STREAM_FROM_QUERIES = 4,
    /* With fewer, how far ahead their own planes are fetched: 2 to 16 are within 4%. */
    LEAF_FETCH_AHEAD_TREES = 4,
    /* The queries that share one pass over a chunk: their counts stay in the second cache. */
    LEAF_QUERIES_A_PASS = 64
};
