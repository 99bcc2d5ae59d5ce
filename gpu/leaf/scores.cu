/* Spells bit-sliced counts out as floats, a thread to a score. */
#include "gpu/leaf/counts.cuh"

constexpr unsigned THREADS = 256;

struct spelling {
    leaf_tile tile;
    size_t first_row, row_count;
    float *scores;
};

__global__ static void spell_out(spelling job) {
    size_t column = (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (column < job.row_count) {
        size_t row = job.first_row + column;
        const leaf_plane *counts = counts_of(job.tile, blockIdx.y, row / LEAF_CHUNK_ROWS);
        uint32_t count = count_at(counts, job.tile.bits, row % LEAF_CHUNK_ROWS);
        job.scores[blockIdx.y * job.row_count + column] =
            job.tile.weights ? __uint_as_float(count) : (float)count;
    }
}

static status queue_tile(task *t, const kernel_call *call, size_t first, leaf_tile *tile,
                         float *scores) {
    const leaf_scores_arguments *a = call->leaf_scores;
    TRY(leaf_tile_count(t, call, &a->scan, nullptr, first, tile));
    spelling job = {*tile, a->first_row, a->row_count, scores};
    dim3 grid(divide_up(a->row_count, THREADS), tile->queries);
    return launch(t, call->stream, spell_out, grid, THREADS, job);
}

status queue_leaf_scores(task *t, const kernel_call *call, float *scores) {
    const leaf_scores_arguments *a = call->leaf_scores;
    leaf_tile tile;
    TRY(leaf_tile_prepare(t, call, &a->scan, 0, 0, &tile));
    for (size_t first = 0; first < a->scan.query_count; first += tile.queries) {
        TRY(queue_tile(t, call, first, &tile, scores + first * a->row_count));
    }
    return STATUS_OK;
}

status gpu_leaf_scores(task *t, const kernel_call *call) {
    const leaf_scores_arguments *a = call->leaf_scores;
    size_t bytes_a_query = a->row_count * sizeof(float);
    leaf_tile tile;
    float *scores = nullptr;
    TRY(leaf_tile_prepare(t, call, &a->scan, 0, bytes_a_query, &tile));
    TRY(stream_scratch(t, call->stream, tile.most_queries * a->row_count, &scores));
    for (size_t first = 0; first < a->scan.query_count; first += tile.queries) {
        TRY(queue_tile(t, call, first, &tile, scores));
        TRY(stream_start_download(t, call->stream,
                                  static_cast<float *>(call->output) + first * a->row_count, scores,
                                  tile.queries * bytes_a_query));
    }
    return STATUS_OK;
}
