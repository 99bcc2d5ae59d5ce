/* Top-k on the GPU goes through the rows in rounds. A round adds to each query's bounded list the
 * rows that may beat its worst. Selection then cuts the list back to the limit and raises the
 * floor. A query whose list overflows drops out, and is asked again in shorter rounds. */
#pragma once

#include "gpu/dense/rows.cuh"

/* A tile lies within one chunk. */
constexpr unsigned TILE_ROWS = DENSE_THREADS;

struct query_state {
    dense_terms terms;
    float floor;
    unsigned limit;
    unsigned count, room; /* of candidates; the count passes the room on overflow */
    unsigned kept;        /* the candidates of earlier rounds, which come first */
    uint64_t worst;
    const uint64_t *mask; /* null lets every row pass */
    uint64_t *candidates; /* keys; or past `kept`, rows that wait to be scored */
    uint64_t *answer;     /* filled by the last round; all DENSE_NO_KEY after an overflow */
};

/* Tiles take their turns in a scattered order, so that early rounds are a fair sample of a table
 * that is sorted, or whose mask leaves long stretches empty. */
struct dense_round {
    dense_rows rows;
    unsigned table_tiles, tile_step; /* coprime */
    unsigned first_turn, tiles;      /* this round's */
    bool is_last;
    query_state *queries;
    unsigned query_count;
    const float *cells;
    const int8_t *codes;
    size_t code_stride;
    uint32_t *packed_codes; /* for tensor_round() */
};

/* Ways to find a round's candidates. The first two add keys. The twins for a batch add rows, which
 * rescore_round() turns into keys. */
status score_round(task *t, stream *s, const dense_round &round);
status scan_round(task *t, stream *s, const dense_round &round);
status tensor_round(task *t, stream *s, const dense_round &round);
status multiply_round(task *t, stream *s, const dense_round &round);
status rescore_round(task *t, stream *s, const dense_round &round);

/* Once, before tensor_round(). */
status pack_queries(task *t, stream *s, dense_round *round);
/* The scratch that either twin takes for itself. */
constexpr size_t SCREEN_SCRATCH_BYTES = 64 << 20;

status select_round(task *t, stream *s, const dense_round &round);

/* The first row of one of the round's tiles. */
static inline __device__ size_t tile_start(const dense_round &round, unsigned tile) {
    return uint64_t{round.first_turn + tile} * round.tile_step % round.table_tiles * TILE_ROWS;
}

static inline __device__ bool passes(const query_state &query, size_t row) {
    return !query.mask || (query.mask[row / 64] >> (row % 64) & 1);
}

static inline __device__ void add_candidate(query_state &query, uint64_t candidate) {
    unsigned place = atomicAdd(&query.count, 1U);
    if (place < query.room) {
        query.candidates[place] = candidate;
    }
}

/* A row's side of the bound. */
struct row_terms {
    float scale, residual, length, bias;
};

/* A row with no codes gets a ceiling that is not a number, and so is never below a floor. */
static inline __device__ row_terms terms_of(const dense_rows &rows, size_t row) {
    if (row >= rows.layout.coded_rows) {
        return {NAN, 0, 0, 0};
    }
    panel_pair panel = panel_of(rows, row);
    size_t at = row % PANEL_ROWS;
    return {panel.high->scale[at], panel.low->residual[at], panel.high->length[at],
            panel.high->bias[at]};
}

static inline __device__ bool survives(const query_state &query, const row_terms &row,
                                       int product) {
    return !(DENSE_CEILING(query.terms, (float)product, row.scale, row.residual, row.length,
                           row.bias) < query.floor);
}

/* The whole warp calls this. Each team scores one pair, if it has one. */
static inline __device__ uint64_t team_key(const dense_round &round, bool present, unsigned query,
                                           size_t row) {
    const dense_layout &layout = round.rows.layout;
    float score =
        team_score(round.rows, present ? round.cells + query * layout.size : nullptr, row);
    return present ? dense_key(layout.formula, score, row) : DENSE_NO_KEY;
}

/* The same, and the key becomes a candidate if it beats the query's worst. */
static inline __device__ void offer_pair(const dense_round &round, bool present, unsigned query,
                                         size_t row) {
    uint64_t key = team_key(round, present, query, row);
    if (present && threadIdx.x % DENSE_LANES == 0 && key < round.queries[query].worst) {
        add_candidate(round.queries[query], key);
    }
}
