/* Every point at which one method overtakes another, with the measurement that set it. Times are
 * from Zen 3 cores with AVX2; nothing here has been measured on a GPU. The choice between CPU and
 * GPU is not here: core/selftest/calibration.c times it at start-up. */
#pragma once

/* ---- Dense search: the top 10 of random vectors, on one core ---- */

enum {
    /* One query on 128 dimensions: 7.7 us for 255 rows in full, 4.7 us for 256 screened. Below
     * that there is little to win, and too few rows to choose a centre from. */
    DENSE_LEAST_CODED_ROWS = 256,
    /* A tile is screened if over 1/8 of it passes the filter. For one query, scoring just the rows
     * that pass costs the same as screening at 14% on 384 dimensions, and at 10% on 90. */
    DENSE_SCREEN_GAIN = 8,
    /* The same for four queries or more. For 64, the costs meet at 11% and at 6%. */
    DENSE_BATCH_SCREEN_GAIN = 16,
    /* Portable code on 300,000 x 384: int8 takes 99 ms for 15 queries; OpenBLAS 115 ms for 16 and
     * 258 ms for 64. The AVX2 screen beats OpenBLAS at every size. */
    DENSE_BLAS_QUERIES = 20,
    /* OpenBLAS takes over when 1/8 of a tile's pairs are scored in vain. For 64 queries on 384
     * dimensions a pair costs 4 ns to screen in int8, 13 ns in OpenBLAS and 40 to 60 ns in full. */
    DENSE_BLAS_SURVIVOR_SHARE = 8,
    /* Multiplications worth handing to another thread: about 30 us, the cost of waking it. */
    DENSE_THREAD_WORK = 1 << 20,
};

/* ---- Leaves: the data of `./dev bench leaves` ---- */

/* One core's time for a query against one cell, in a batch of 32. */
#define LEAF_SEALED_CELL_SECONDS 8e-12
#define LEAF_PLAIN_CELL_SECONDS 4e-11
#define LEAF_LISTED_CELL_SECONDS 2e-12
/* Lists replace planes where two rows share a leaf at most so often. On Zen 1 a match in a list
 * costs as much as 90 cells of planes do in a batch. */
#define LEAF_LISTS_UP_TO_SHARE 0.01

enum {
    /* A lone query waits on memory, and takes as long as five in a batch. */
    LEAF_FETCH_COST_IN_QUERIES = 4,
    /* Adding weights takes as long as counting for so many. */
    LEAF_WEIGHTED_COST_IN_QUERIES = 3,
    /* From this many queries, all planes are fetched in order: 8 queries take 6.1 ms that way, and
     * 3 that fetch only their own take 5.3. */
    LEAF_STREAM_FROM_QUERIES = 4,
    /* With fewer, how far ahead their own planes are fetched: 4 to 12 are within 5%. */
    LEAF_FETCH_AHEAD_TREES = 8,
    /* The queries that share one pass over a chunk: their counts stay in the second cache. */
    LEAF_QUERIES_A_PASS = 64
};

/* ---- Densities, on two cores ---- */

enum {
    /* Queries that share one pass over a decoder's position kernel. From 32 to 128 is within the
     * noise (bench intensity). */
    INTENSITY_BLOCK_QUERIES = 64,
    /* Patches from which one query is split over threads. At 20,000 it takes little longer than
     * waking one; at 490,000 a second thread saves a third (bench intensity, at both its sizes). */
    INTENSITY_SPLIT_PATCHES = 100000,
    /* The matrix product beats the direct loop from this many axes, queries, and of their product.
     * Over 20,000 rows they tie at 16 axes x 256 queries and at 64 x 16 (bench density). */
    EXPANSION_AXES = 24,
    EXPANSION_QUERIES = 8,
    EXPANSION_CELLS = 2048
};

/* ---- k-means and indexes ---- */

/* Costs on one core, from `./dev bench kmeans ivf`. */
#define SECONDS_A_CENTROID_PRODUCT 25e-12
#define SECONDS_A_SUMMED_CELL 500e-12
#define SECONDS_A_NIBBLE_PAIR 60e-12
#define SECONDS_A_CODE_BYTE 400e-12
#define SECONDS_A_LISTED_CELL 400e-12
/* A lone query's lists are shared between threads from here: several times a thread's waking. */
#define LIST_SCAN_SHARED_FROM_SECONDS 200e-6
/* A graph's node, from `./dev bench graph`: the frontier, and each of its dimensions. */
#define SECONDS_A_VISIT 100e-9
#define SECONDS_A_VISITED_CELL 400e-12
