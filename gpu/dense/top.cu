/* Exact top-k: queues every round, and waits only for the answer. */
#include <numeric>

#include "gpu/dense/round.cuh"

namespace {

/* An estimate. The dp4a scan reads the codes once for 8 queries; a product pads them to 64. */
constexpr size_t BATCH_FROM_QUERIES = 16;

/* Each round covers `growth` times the rows before it, so about growth x limit keys enter. A few
 * queries wait mostly for launches, and a batch for the scoring of what enters. */
struct schedule {
    size_t first_tiles, growth;
};
constexpr schedule FOR_A_FEW = {4, 32}, FOR_A_BATCH = {1, 16};

/* A list has room for far more than is expected, since neighbouring rows tend to enter together.
 * If the scratch cannot give even the least margin, rounds grow more slowly. */
constexpr size_t LEAST_ROOM = 16384, WANTED_MARGIN = 64, LEAST_MARGIN = 4;
constexpr size_t MOST_ROUND_TILES = 65535; /* a grid's height */

enum class attempt { hopeful, certain };

bool is_batch(const dense_top_arguments &top) {
    return top.layout.coded_rows > 0 && top.query_count >= BATCH_FROM_QUERIES;
}

size_t key_count(const dense_top_arguments &top) {
    const dense_query &last = top.queries[top.query_count - 1];
    return last.first_key + last.limit;
}

struct round_plan {
    schedule pace;
    size_t room;       /* for each query, beyond its limit */
    size_t most_tiles; /* in a round */
};

/* A round that has no more rows than a list has room cannot overflow. */
round_plan plan_rounds(const stream *s, const dense_top_arguments &top, attempt kind) {
    size_t limit = 0;
    for (size_t i = 0; i < top.query_count; i++) {
        limit = max_size(limit, top.queries[i].limit);
    }
    size_t taken =
        top.query_count *
            (sizeof(query_state) + top.layout.size * sizeof(float) + top.code_stride) +
        (2 * key_count(top) + DENSE_BLOCKS_A_CHUNK * top.layout.chunk_count) * sizeof(uint64_t) +
        (is_batch(top) ? SCREEN_SCRATCH_BYTES : 0);
    size_t left = stream_room(s) - min_size(taken, stream_room(s));
    size_t room = max_size(
        min_size(left / sizeof(uint64_t) / top.query_count, round_up(top.layout.rows, TILE_ROWS)),
        TILE_ROWS);
    schedule pace = is_batch(top) ? FOR_A_BATCH : FOR_A_FEW;
    size_t safe_growth = room / (LEAST_MARGIN * limit);
    if (kind == attempt::certain || safe_growth == 0) {
        return {pace, room, min_size(room / TILE_ROWS, MOST_ROUND_TILES)};
    }
    if (room < top.layout.rows) {
        pace.growth = min_size(pace.growth, safe_growth);
    }
    return {pace, min_size(room, LEAST_ROOM + WANTED_MARGIN * pace.growth * limit),
            MOST_ROUND_TILES};
}

/* Near the golden section of the tiles, which spreads any run of turns evenly. */
unsigned scattering_step(size_t tiles) {
    size_t step = tiles * 618 / 1000;
    while (std::gcd(step, tiles) != 1) {
        step++;
    }
    return step;
}

status upload_queries(task *t, const kernel_call *call, const dense_top_arguments &top, size_t room,
                      uint64_t *answers, dense_round *round) {
    stream *s = call->stream;
    uint64_t *candidates = nullptr;
    TRY(stream_scratch(t, s, key_count(top) + top.query_count * room, &candidates));
    auto *states =
        static_cast<query_state *>(task_allocate_zeroed(t, top.query_count, sizeof(query_state)));
    if (!states) {
        return STATUS_NO_MEMORY;
    }
    for (size_t i = 0; i < top.query_count; i++) {
        const dense_query &query = top.queries[i];
        states[i].terms = query.terms;
        states[i].floor = -INFINITY;
        states[i].limit = query.limit;
        states[i].room = query.limit + room;
        states[i].worst = DENSE_NO_KEY;
        states[i].mask = static_cast<const uint64_t *>(
            query.mask_block == DENSE_NO_MASK ? nullptr : call->blocks[query.mask_block].data);
        states[i].candidates = candidates + query.first_key + i * room;
        states[i].answer = answers + query.first_key;
    }
    float *cells = nullptr;
    int8_t *codes = nullptr;
    size_t code_bytes = top.layout.coded_rows > 0 ? top.query_count * top.code_stride : 0;
    TRY(upload_rows(t, call, top.layout, DENSE_BLOCKS_A_CHUNK * top.layout.chunk_count,
                    &round->rows));
    TRY(stream_upload(t, s, states, top.query_count, &round->queries));
    TRY(stream_upload(t, s, top.codes, code_bytes, &codes));
    TRY(stream_upload(t, s, top.cells, top.query_count * top.layout.size, &cells));
    round->query_count = top.query_count;
    round->cells = cells;
    round->codes = codes;
    round->code_stride = top.code_stride;
    return STATUS_OK;
}

status find_candidates(task *t, const kernel_call *call, const dense_top_arguments &top,
                       dense_round *round) {
    stream *s = call->stream;
    if (round->first_turn == 0 || top.layout.coded_rows == 0) {
        return score_round(t, s, *round);
    }
    if (!is_batch(top)) {
        return scan_round(t, s, *round);
    }
    if (call->twin == TWIN_TENSOR && !round->packed_codes) {
        TRY(pack_queries(t, s, round));
    }
    TRY((call->twin == TWIN_TENSOR ? tensor_round : multiply_round)(t, s, *round));
    return rescore_round(t, s, *round);
}

status search(task *t, const kernel_call *call, const dense_top_arguments &top, attempt kind) {
    stream *s = call->stream;
    size_t scratch_before = s->scratch_used;
    round_plan plan = plan_rounds(s, top, kind);
    dense_round round = {};
    uint64_t *answers = nullptr;
    TRY(stream_scratch(t, s, key_count(top), &answers));
    TRY(upload_queries(t, call, top, plan.room, answers, &round));
    round.table_tiles = divide_up(top.layout.rows, TILE_ROWS);
    round.tile_step = scattering_step(round.table_tiles);
    for (; !round.is_last; round.first_turn += round.tiles) {
        TRY(task_check(t));
        size_t left = round.table_tiles - round.first_turn;
        size_t wanted = max_size(round.first_turn * plan.pace.growth, plan.pace.first_tiles);
        round.tiles = min_size(min_size(wanted, plan.most_tiles), left);
        round.is_last = round.tiles == left;
        TRY(find_candidates(t, call, top, &round));
        TRY(select_round(t, s, round));
    }
    s->scratch_used = scratch_before;
    return stream_download(t, s, top.keys, answers, key_count(top) * sizeof *answers);
}

bool overflowed(const dense_top_arguments &top, size_t query) {
    return top.keys[top.queries[query].first_key] == DENSE_NO_KEY;
}

/* They share the scratch among fewer, so their rounds can still be long. */
status retry_overflowed(task *t, const kernel_call *call) {
    const dense_top_arguments &top = *call->dense_top;
    size_t size = top.layout.size;
    auto *queries =
        static_cast<dense_query *>(task_allocate(t, top.query_count, sizeof(dense_query)));
    auto *cells = static_cast<float *>(task_allocate(t, top.query_count * size, sizeof(float)));
    auto *codes = static_cast<int8_t *>(task_allocate(t, top.query_count, top.code_stride));
    auto *keys = static_cast<uint64_t *>(task_allocate(t, key_count(top), sizeof(uint64_t)));
    if (!queries || !cells || !codes || !keys) {
        return STATUS_NO_MEMORY;
    }
    size_t count = 0;
    for (size_t i = 0, first_key = 0; i < top.query_count; i++) {
        if (overflowed(top, i)) {
            queries[count] = top.queries[i];
            queries[count].first_key = first_key;
            memcpy(cells + count * size, top.cells + i * size, size * sizeof *cells);
            memcpy(codes + count * top.code_stride, top.codes + i * top.code_stride,
                   top.code_stride);
            first_key += queries[count++].limit;
        }
    }
    TRY(search(t, call,
               {top.layout, nullptr, count, queries, cells, nullptr, codes, top.code_stride, keys,
                nullptr},
               attempt::certain));
    for (size_t i = 0; i < top.query_count; i++) {
        if (overflowed(top, i)) {
            memcpy(top.keys + top.queries[i].first_key, keys, top.queries[i].limit * sizeof *keys);
            keys += top.queries[i].limit;
        }
    }
    return STATUS_OK;
}

} // namespace

status gpu_dense_top(task *t, const kernel_call *call) {
    const dense_top_arguments &top = *call->dense_top;
    TRY(search(t, call, top, attempt::hopeful));
    for (size_t i = 0; i < top.query_count; i++) {
        if (overflowed(top, i)) {
            return retry_overflowed(t, call);
        }
    }
    return STATUS_OK;
}
