/* Where one way of searching dense rows overtakes another. Times are for the top 10 of random
 * vectors on one Zen 3 core with AVX2. */
#pragma once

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
    /* An estimate, not measured on a GPU. The dp4a scan reads the codes once for 8 queries, and
     * the cuBLAS path moves them three times. */
    DENSE_CUBLAS_QUERIES = 25,
};
