/* Every score of some queries: a team of threads for each pair, in tiles that fit the scratch. */
#include "gpu/kernels/dense_rows.cuh"

namespace {

struct score_tile {
    dense_rows rows;
    const float *queries;
    size_t first_row, row_count;
    float *scores;
};

__global__ void score_pairs(score_tile tile) {
    size_t column = thread_in_grid() / DENSE_LANES;
    bool present = column < tile.row_count;
    const float *query = tile.queries + blockIdx.y * tile.rows.layout.size;
    float score = team_score(tile.rows, present ? query : nullptr, tile.first_row + column);
    if (present && threadIdx.x % DENSE_LANES == 0) {
        tile.scores[blockIdx.y * tile.row_count + column] = score;
    }
}

constexpr size_t TILE_VALUES = 8 << 20;
constexpr size_t MOST_TILE_QUERIES = 4096;

} // namespace

/* A tile is whole rows of the output, or part of one, so it comes back in a single copy. */
status gpu_dense_scores(task *t, const kernel_call *call) {
    const dense_scores_arguments &request = *call->dense_scores;
    lane *l = call->lane;
    size_t size = request.layout.size;
    size_t tile_rows = min_size(request.row_count, TILE_VALUES);
    size_t tile_queries =
        min_size(divide_up(TILE_VALUES, max_size(tile_rows, size)), MOST_TILE_QUERIES);
    score_tile tile = {};
    TRY(upload_rows(t, call, request.layout, request.layout.chunk_count, &tile.rows));
    size_t scratch_kept = l->scratch_used;
    for (size_t query = 0; query < request.query_count; query += tile_queries) {
        size_t queries = min_size(tile_queries, request.query_count - query);
        float *cells = nullptr;
        TRY(lane_upload(t, l, request.cells + query * size, queries * size, &cells));
        TRY(lane_scratch(t, l, queries * tile_rows, &tile.scores));
        tile.queries = cells;
        for (size_t done = 0; done < request.row_count; done += tile_rows) {
            TRY(task_check(t));
            tile.first_row = request.first_row + done;
            tile.row_count = min_size(tile_rows, request.row_count - done);
            dim3 grid(blocks_for(tile.row_count * DENSE_LANES), (unsigned)queries);
            TRY(launch(t, l, score_pairs, grid, DENSE_THREADS, tile));
            TRY(lane_download(t, l, request.scores + query * request.row_count + done, tile.scores,
                              queries * tile.row_count * sizeof(float)));
        }
        l->scratch_used = scratch_kept;
    }
    return STATUS_OK;
}
