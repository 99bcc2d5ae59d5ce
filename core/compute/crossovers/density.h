/* Where the density code changes method. Each was set on two Zen 3 cores. */
#pragma once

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
