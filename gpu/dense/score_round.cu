/* Scores in full: of every row, in a round without a screen, or of those that a screen let by. */
#include "gpu/dense/round.cuh"

constexpr unsigned TEAMS = DENSE_THREADS / DENSE_LANES;
constexpr unsigned BLOCKS_A_TILE = TILE_ROWS / TEAMS;
constexpr unsigned RESCORING_BLOCKS_A_MULTIPROCESSOR = 32;

/* Blocks that run together share a tile, which so comes from memory once for all the queries. */
static __global__ void score_rows(dense_round round) {
    unsigned query = blockIdx.x / BLOCKS_A_TILE;
    size_t row = tile_start(round, blockIdx.y) + blockIdx.x % BLOCKS_A_TILE * TEAMS +
                 threadIdx.x / DENSE_LANES;
    bool present = row < round.rows.layout.rows && passes(round.queries[query], row);
    if (__any_sync(WHOLE_WARP, present)) {
        offer_pair(round, present, query, row);
    }
}

status score_round(task *t, stream *s, const dense_round &round) {
    dim3 grid(round.query_count * BLOCKS_A_TILE, round.tiles);
    return launch(t, s, score_rows, grid, DENSE_THREADS, round);
}

static __global__ void rescore_rows(dense_round round) {
    const query_state &query = round.queries[blockIdx.x];
    size_t end = query.count <= query.room ? query.count : 0;
    unsigned team = threadIdx.x % WARP / DENSE_LANES;
    size_t first = query.kept + blockIdx.y * TEAMS + threadIdx.x / DENSE_LANES - team;
    for (; first < end; first += gridDim.y * TEAMS) {
        bool present = first + team < end;
        bool leads = present && threadIdx.x % DENSE_LANES == 0;
        uint32_t row = leads ? (uint32_t)query.candidates[first + team] : 0;
        row = __shfl_sync(WHOLE_WARP, row, 0, DENSE_LANES);
        uint64_t key = team_key(round, present, blockIdx.x, row);
        if (leads) {
            query.candidates[first + team] = key;
        }
    }
}

status rescore_round(task *t, stream *s, const dense_round &round) {
    size_t blocks = s->multiprocessors * RESCORING_BLOCKS_A_MULTIPROCESSOR;
    dim3 grid(round.query_count, divide_up(blocks, round.query_count));
    return launch(t, s, rescore_rows, grid, DENSE_THREADS, round);
}
