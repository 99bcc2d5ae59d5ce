/* Every score of some queries: a team of threads for each pair, in tiles that fit the scratch. */
#include "gpu/dense/scores.cuh"

#include "gpu/dense/rows.cuh"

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
constexpr size_t MOST_GRID_QUERIES = 4096;

} // namespace

status queue_dense_scores(task *t, const kernel_call *call, float *device_scores) {
    const dense_scores_arguments &request = *call->dense_scores;
    stream *s = call->stream;
    size_t size = request.layout.size;
    size_t most_queries = min_size(divide_up(TILE_VALUES, size), MOST_GRID_QUERIES);
    size_t scratch_kept = s->scratch_used;
    float *cells = nullptr;
    TRY(stream_scratch(t, s, min_size(most_queries, request.query_count) * size, &cells));
    score_tile tile = {{}, cells, request.first_row, request.row_count, nullptr};
    TRY(upload_rows(t, call, request.layout, request.layout.chunk_count, &tile.rows));
    for (size_t first = 0; first < request.query_count; first += most_queries) {
        size_t queries = min_size(most_queries, request.query_count - first);
        TRY(stream_copy_in(t, s, cells, request.cells + first * size,
                           queries * size * sizeof *cells));
        tile.scores = device_scores + first * request.row_count;
        dim3 grid(blocks_for(request.row_count * DENSE_LANES), (unsigned)queries);
        TRY(launch(t, s, score_pairs, grid, DENSE_THREADS, tile));
    }
    s->scratch_used = scratch_kept;
    return STATUS_OK;
}

/* A tile is whole rows of the output, or part of one, so it comes back in a single copy. */
status gpu_dense_scores(task *t, const kernel_call *call) {
    const dense_scores_arguments &whole = *call->dense_scores;
    size_t tile_rows = min_size(whole.row_count, TILE_VALUES);
    size_t tile_queries = min_size(whole.query_count, TILE_VALUES / tile_rows);
    float *scores = nullptr;
    TRY(stream_scratch(t, call->stream, tile_queries * tile_rows, &scores));
    dense_scores_arguments tile = whole;
    kernel_call tile_call = *call;
    tile_call.dense_scores = &tile;
    for (size_t query = 0; query < whole.query_count; query += tile_queries) {
        tile.cells = whole.cells + query * whole.layout.size;
        tile.query_count = min_size(tile_queries, whole.query_count - query);
        for (size_t done = 0; done < whole.row_count; done += tile_rows) {
            TRY(task_check(t));
            tile.first_row = whole.first_row + done;
            tile.row_count = min_size(tile_rows, whole.row_count - done);
            TRY(queue_dense_scores(t, &tile_call, scores));
            TRY(stream_download(t, call->stream, whole.scores + query * whole.row_count + done,
                                scores, tile.query_count * tile.row_count * sizeof *scores));
        }
    }
    return STATUS_OK;
}
