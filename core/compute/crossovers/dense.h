/* Where one way of searching dense rows overtakes another. */
#pragma once

enum {
    DENSE_LEAST_CODED_ROWS = 256,
    DENSE_SCREEN_GAIN = 8,
    DENSE_BLAS_QUERIES = 16,
    DENSE_BLAS_SURVIVOR_SHARE = 8,
    DENSE_THREAD_WORK = 1 << 20,
    DENSE_CUBLAS_QUERIES = 25,
};
