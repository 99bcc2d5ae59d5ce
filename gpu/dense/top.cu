/* Exact top-k: queues every round, and waits only for the answer. */
#include "core/compute/crossovers.h"
#include "gpu/dense/round.cuh"

/* Each round covers GROWTH times the rows before it, so about GROWTH x limit keys enter. */
constexpr size_t FIRST_ROWS = 256;
constexpr size_t GROWTH = 16;
constexpr size_t SCRATCH_SLACK = 4096;

static size_t key_count(const dense_top_arguments &top) {
    const dense_query &last = top.queries[top.query_count - 1];
    return last.first_key + last.limit;
}

/* As many as the scratch allows, after the queries' states and the keys they keep. */
static size_t most_round_rows(const stream *s, const dense_top_arguments &top, bool multiplies) {
    size_t fixed =
        top.query_count * sizeof(query_state) + key_count(top) * sizeof(uint64_t) + SCRATCH_SLACK;
    size_t row_bytes = top.query_count * sizeof(uint64_t) +
                       (multiplies ? top.code_stride + top.query_count * sizeof(int) : 0);
    size_t fitting = (stream_room(s) - min_size(fixed, stream_room(s))) / row_bytes;
    return max_size(min_size(fitting, top.layout.rows + FIRST_ROWS) / FIRST_ROWS, 1) * FIRST_ROWS;
}

static status upload_states(task *t, const kernel_call *call, size_t round_rows, uint64_t *answers,
                            query_state **out) {
    const dense_top_arguments &top = *call->dense_top;
    uint64_t *candidates = nullptr;
    TRY(stream_scratch(t, call->stream, key_count(top) + top.query_count * round_rows,
                       &candidates));
    auto *states = static_cast<query_state *>(task_allocate(t, top.query_count, sizeof **out));
    if (!states) {
        return STATUS_NO_MEMORY;
    }
    for (size_t i = 0; i < top.query_count; i++) {
        const dense_query &query = top.queries[i];
        const void *mask =
            query.mask_block == DENSE_NO_MASK ? nullptr : call->blocks[query.mask_block].data;
        states[i] = {query.terms,
                     -INFINITY,
                     0,
                     (unsigned)query.limit,
                     DENSE_NO_KEY,
                     static_cast<const uint64_t *>(mask),
                     candidates + query.first_key + i * round_rows,
                     answers + query.first_key};
    }
    return stream_upload(t, call->stream, states, top.query_count, out);
}

static status run_rounds(task *t, stream *s, dense_round round, size_t most_rows) {
    const dense_layout &layout = round.rows.layout;
    for (; round.first_row < layout.rows; round.first_row = round.end_row) {
        TRY(task_check(t));
        bool screens = round.first_row > 0 && round.first_row < layout.coded_rows;
        size_t rows = min_size(max_size(round.first_row * GROWTH, FIRST_ROWS), most_rows);
        round.end_row = min_size(round.first_row + rows, screens ? layout.coded_rows : layout.rows);
        auto *find = !screens ? score_round : round.products ? multiply_round : scan_round;
        TRY(find(t, s, round));
        TRY(select_round(t, s, round));
    }
    return STATUS_OK;
}

status gpu_dense_top(task *t, const kernel_call *call) {
    const dense_top_arguments &top = *call->dense_top;
    stream *s = call->stream;
    dense_round round = {};
    float *cells = nullptr;
    int8_t *codes = nullptr;
    uint64_t *answers = nullptr;
    TRY(upload_rows(t, call, top.layout, 2 * top.layout.chunk_count, &round.rows));
    TRY(stream_upload(t, s, top.cells, top.query_count * top.layout.size, &cells));
    TRY(stream_upload(t, s, top.codes, top.query_count * top.code_stride, &codes));
    TRY(stream_scratch(t, s, key_count(top), &answers));
    round.query_count = (unsigned)top.query_count;
    round.cells = cells;
    round.codes = codes;
    round.code_stride = top.code_stride;

    bool multiplies = top.layout.coded_rows > 0 && top.query_count >= DENSE_CUBLAS_QUERIES;
    size_t most_rows = most_round_rows(s, top, multiplies);
    if (multiplies) {
        TRY(stream_scratch(t, s, most_rows * top.code_stride, &round.unpacked));
        TRY(stream_scratch(t, s, most_rows * top.query_count, &round.products));
    }
    TRY(upload_states(t, call, most_rows, answers, &round.queries));
    TRY(run_rounds(t, s, round, most_rows));
    return stream_download(t, s, top.keys, answers, key_count(top) * sizeof *answers);
}
