/* Finds the sizes of queries' leaves. A block takes one chunk, or the tail, and one query, and each
 * thread whole trees. The totals are integers, so the order of the additions does not matter. */
#include "gpu/leaf/counts.cuh"

constexpr unsigned THREADS = 128;
/* On a multiprocessor. Left to aim for more, the assembler spills registers. */
constexpr unsigned LEAST_BLOCKS = 8;

struct sizing {
    leaf_tile tile;
    unsigned long long *sizes;
};

__global__ static void __launch_bounds__(THREADS, LEAST_BLOCKS) size_leaves(sizing job) {
    const leaf_tile &tile = job.tile;
    unsigned chunk = blockIdx.x / tile.queries, query = blockIdx.x % tile.queries;
    for (size_t tree = threadIdx.x; tree < tile.trees; tree += THREADS) {
        leaf_match match = match_of(tile, query, chunk, tree);
        unsigned long long size = 0;
        for (unsigned word = 0; word < LEAF_PLANE_WORDS; word++) {
            uint64_t rows = matching_rows<uint64_t>(tile, chunk, match, word) &
                            passing_rows(tile, query, chunk, word);
            for (; tile.first_draws && rows != 0; rows &= rows - 1) {
                size += __ldg(draws_of(tile, chunk, tree) + word * 64 + __ffsll(rows) - 1);
            }
            size += __popcll(rows);
        }
        if (size > 0) {
            atomicAdd(job.sizes + query * tile.trees + tree, size);
        }
    }
}

status gpu_leaf_sizes(task *t, const kernel_call *call) {
    stream *s = call->stream;
    const leaf_scan *scan = &call->leaf_sizes->scan;
    size_t bytes_a_query = scan->trees * sizeof(uint64_t);
    sizing job;
    TRY(leaf_tile_prepare(t, call, scan, 0, bytes_a_query, &job.tile));
    TRY(stream_scratch(t, s, job.tile.most_queries * scan->trees, &job.sizes));
    job.tile.mask_block = call->leaf_sizes->mask_block;
    for (size_t first = 0; first < scan->query_count; first += job.tile.queries) {
        TRY(leaf_tile_upload(t, call, scan, nullptr, first, &job.tile));
        size_t bytes = job.tile.queries * bytes_a_query;
        TRY(stream_fill(t, s, job.sizes, 0, bytes));
        TRY(launch(t, s, size_leaves, job.tile.chunks * job.tile.queries, THREADS, job));
        TRY(stream_start_download(t, s, static_cast<uint64_t *>(call->output) + first * scan->trees,
                                  job.sizes, bytes));
    }
    return STATUS_OK;
}
