/* One step of top-k on the CPU: a group of queries against a tile of rows. */
#pragma once

#include "core/compute/backend.h"
#include "core/cpu/dense/best.h"
#include "core/cpu/dense/screen.h"

/* A survivor that is unlikely to be a hit. By the end, the floor has usually risen past it. */
typedef struct {
    float ceiling;
    uint32_t row;
} doubtful_row;

typedef struct {
    best_keys best;
    doubtful_row *doubtful;
    size_t doubtful_room;
    atomic_size_t doubtful_offered; /* those past the room were scored at once */
} query_progress;

typedef struct {
    float *ceilings; /* TILE_ROWS for each query of a group */
    char *screen_room;
    float *blas_room;  /* NULL if the batch is too small for BLAS */
    size_t blas_tiles; /* to screen with BLAS before the codes get another trial */
} worker_state;

typedef struct {
    const task *t;
    const dense_top_arguments *top;
    const block *blocks;
    query_progress *progress;
} dense_search;

/* Rows of one chunk, from a multiple of 64 and at most TILE_ROWS; at most a group of queries. */
typedef struct {
    size_t first_row, rows;
    size_t first_query, queries;
} tile_bounds;

void dense_search_tile(const dense_search *s, tile_bounds bounds, worker_state *worker);

/* Scores up to TILE_ROWS rows in full, and returns how many beat the query's worst hit. */
size_t dense_offer_rows(const dense_search *s, size_t query, const uint32_t *rows, size_t count);
