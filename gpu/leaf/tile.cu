/* Cuts a leaf scan into tiles of queries whose counts fit the stream's scratch. */
#include "gpu/leaf/counts.cuh"

/* For the rounding of each piece of scratch, and for the caller's small arrays. */
constexpr size_t SPARE_BYTES = 1 << 20;
constexpr size_t MOST_QUERIES = 4096;

status leaf_tile_prepare(task *t, const kernel_call *call, const leaf_scan *scan,
                         unsigned spare_planes, size_t bytes_a_query, leaf_tile *out) {
    stream *s = call->stream;
    const void **addresses =
        static_cast<const void **>(task_allocate(t, call->block_count, sizeof *addresses));
    if (!addresses) {
        return STATUS_NO_MEMORY;
    }
    for (size_t i = 0; i < call->block_count; i++) {
        addresses[i] = call->blocks[i].data;
    }
    const void **blocks = nullptr;
    TRY(stream_upload(t, s, addresses, call->block_count, &blocks));

    *out = leaf_tile{};
    out->blocks = blocks;
    TRY(stream_upload(t, s, scan->first_dictionaries, scan->chunk_count, &out->first_dictionaries));
    out->trees = scan->trees;
    out->dictionary_count = scan->dictionary_count;
    out->rows = leaf_scan_rows(scan);
    out->sealed_chunks = scan->chunk_count;
    out->chunks = leaf_scan_chunks(scan);
    out->bits = scan->count_bits;
    out->stride = out->bits + spare_planes;

    size_t planes = (size_t)out->chunks * out->stride;
    bytes_a_query +=
        planes * sizeof(leaf_plane) + (scan->trees + scan->dictionary_count) * sizeof(uint32_t);
    size_t fit = (stream_room(s) - min_size(stream_room(s), SPARE_BYTES)) / bytes_a_query;
    size_t tiles = divide_up(scan->query_count, min_size(max_size(fit, 1), MOST_QUERIES));
    out->most_queries = divide_up(scan->query_count, tiles);
    TRY(stream_scratch(t, s, out->most_queries * scan->trees, &out->leaves));
    TRY(stream_scratch(t, s, out->most_queries * scan->dictionary_count, &out->patterns));
    return stream_scratch(t, s, out->most_queries * planes, &out->counts);
}

status leaf_tile_count(task *t, stream *s, const leaf_scan *scan, size_t first, leaf_tile *tile) {
    TRY(task_check(t));
    tile->queries = min_size(tile->most_queries, scan->query_count - first);
    if (scan->chunk_count > 0) {
        TRY(stream_copy_in(t, s, tile->patterns, scan->patterns + first * scan->dictionary_count,
                           tile->queries * scan->dictionary_count * sizeof(uint32_t)));
        TRY(queue_leaf_chunk_counts(t, s, *tile));
    }
    if (scan->tail_rows > 0) {
        TRY(stream_copy_in(t, s, tile->leaves, scan->leaves + first * scan->trees,
                           tile->queries * scan->trees * sizeof(uint32_t)));
        TRY(queue_leaf_tail_counts(t, s, *tile));
    }
    return STATUS_OK;
}
