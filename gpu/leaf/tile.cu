/* Cuts a leaf scan into tiles of queries whose counts fit the stream's scratch. */
#include "gpu/leaf/counts.cuh"

/* For the rounding of each piece of scratch, and for the caller's small arrays. */
constexpr size_t SPARE_BYTES = 1 << 20;
constexpr size_t MOST_QUERIES = 4096;
/* An estimate: from here the queries' own planes outnumber all of a tree's. */
constexpr size_t BATCH_FROM_QUERIES = 8;

status leaf_tile_prepare(task *t, const kernel_call *call, const leaf_scan *scan,
                         unsigned spare_planes, size_t bytes_a_query, leaf_tile *out) {
    stream *s = call->stream;
    *out = leaf_tile{};
    out->first_draws = scan->first_draws;
    out->trees = scan->trees;
    out->dictionary_count = scan->dictionary_count;
    out->rows = leaf_scan_rows(scan);
    out->sealed_chunks = scan->chunk_count;
    out->chunks = leaf_scan_chunks(scan);
    out->bits = scan->count_bits;
    out->stride = out->bits + spare_planes;

    size_t planes = (size_t)out->chunks * out->stride;
    bytes_a_query += planes * sizeof(leaf_plane) + sizeof(leaf_wish) +
                     (scan->trees + scan->dictionary_count) * sizeof(uint32_t) +
                     (scan->weights ? scan->trees * sizeof(float) : 0);
    size_t fit = (stream_room(s) - min_size(stream_room(s), SPARE_BYTES)) / bytes_a_query;
    fit -= fit > LEAF_BLOCK_QUERIES && fit < scan->query_count ? fit % LEAF_BLOCK_QUERIES : 0;
    out->most_queries = min_size(scan->query_count, min_size(max_size(fit, 1), MOST_QUERIES));
    return stream_scratch(t, s, out->most_queries * planes, &out->counts);
}

status leaf_tile_upload(task *t, const kernel_call *call, const leaf_scan *scan,
                        const leaf_wish *wishes, size_t first, leaf_tile *tile) {
    stream *s = call->stream;
    TRY(task_check(t));
    if (first == 0) {
        tile->scratch_kept = s->scratch_used;
    }
    s->scratch_used = tile->scratch_kept;
    size_t queries = min_size(tile->most_queries, scan->query_count - first);
    tile->queries = queries;
    TRY(upload_addresses(t, s, call->blocks, call->block_count, &tile->blocks));
    TRY(stream_upload(t, s, scan->first_dictionaries, scan->chunk_count,
                      &tile->first_dictionaries));
    if (wishes) {
        TRY(stream_upload(t, s, wishes + first, queries, &tile->wishes));
    }
    TRY(stream_upload(t, s, scan->patterns + first * scan->dictionary_count,
                      queries * scan->dictionary_count, &tile->patterns));
    if (scan->weights) {
        TRY(stream_upload(t, s, scan->weights + first * scan->trees, queries * scan->trees,
                          &tile->weights));
    }
    return stream_upload(t, s, scan->leaves + first * scan->trees,
                         scan->tail_rows > 0 ? queries * scan->trees : 0, &tile->leaves);
}

status leaf_tile_count(task *t, const kernel_call *call, const leaf_scan *scan,
                       const leaf_wish *wishes, size_t first, leaf_tile *tile) {
    stream *s = call->stream;
    TRY(leaf_tile_upload(t, call, scan, wishes, first, tile));
    if (scan->weights) {
        return queue_leaf_sums(t, s, *tile);
    }
    TRY(tile->queries < BATCH_FROM_QUERIES ? queue_leaf_chunk_counts(t, s, *tile)
                                           : queue_leaf_batch_counts(t, s, *tile));
    return queue_leaf_tail_counts(t, s, *tile);
}
