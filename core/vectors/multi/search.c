/* MaxSim: each of the query's vectors takes its best match among a row's, and those are summed. The
 * dense kernel scores a tile of neighbouring rows at a time. As in Qdrant, a Euclidean score is the
 * root of the sum of the squares. */
#include "core/base/bitmap.h"
#include "core/compute/compute.h"
#include "core/vectors/multi/part.h"
#include "core/vectors/ragged/hits.h"

enum {
    TILE_ROWS = 4096,
    TILE_SCORES = 1 << 20,
    /* Scoring so many unwanted numbers costs less than another call. */
    GAP_PRODUCTS = 1 << 17
};

static const double SECONDS_A_PRODUCT = 2e-10;

/* Rows whose vectors lie in one stretch of a part, or of a block of the tail. */
typedef struct {
    ragged_place last;
    size_t count;
    uint32_t rows[TILE_ROWS];
    size_t starts[TILE_ROWS], ends[TILE_ROWS]; /* in vectors, within the part or block */
    double sums[TILE_ROWS];
} tile;

typedef struct {
    const vector_view *view;
    dense_formula formula;
    const float *query;
    size_t query_vectors;
    const uint64_t *mask;
    size_t next_row, end_row;
    tile *tile;
} scan;

static size_t bytes_of_vector(const scan *s) {
    return s->view->size * sizeof(float);
}

static size_t start_of(const scan *s, const ragged_place *at) {
    const char *first = at->part ? at->part->numbers.data : at->tail.data;
    return (size_t)(at->numbers.data - first) / bytes_of_vector(s);
}

static bool can_join(const scan *s, const ragged_place *at, size_t start, size_t end) {
    const tile *to = s->tile;
    size_t last_end = to->ends[to->count - 1];
    return at->part == to->last.part && at->tail.id == to->last.tail.id && start >= last_end &&
           (start - last_end) * s->view->size * s->query_vectors <= GAP_PRODUCTS &&
           (end - to->starts[0]) * s->query_vectors <= TILE_SCORES;
}

/* It leaves out the rows of gaps, and damaged ones. */
static void fill_tile(scan *s) {
    tile *to = s->tile;
    for (to->count = 0; to->count < TILE_ROWS; s->next_row++) {
        s->next_row = s->mask ? bitmap_next(s->mask, s->end_row, s->next_row) : s->next_row;
        if (s->next_row >= s->end_row) {
            return;
        }
        ragged_place at = ragged_find(s->view, s->next_row);
        if (at.numbers.size < bytes_of_vector(s)) {
            continue;
        }
        size_t start = start_of(s, &at);
        size_t end = start + at.numbers.size / bytes_of_vector(s);
        if (to->count > 0 && !can_join(s, &at, start, end)) {
            return;
        }
        to->last = at;
        to->rows[to->count] = (uint32_t)s->next_row;
        to->starts[to->count] = start;
        to->ends[to->count] = end;
        to->sums[to->count++] = 0;
    }
}

/* Shows the call the chunks that the tile lies in. */
static status add_chunks(task *t, const scan *s, kernel_call *call, dense_scores_arguments *asked) {
    const multi_part *part = (const multi_part *)s->tile->last.part;
    span numbers = part->rows.numbers;
    size_t shift = multi_chunk_shift(s->view->size);
    size_t chunk_bytes = bytes_of_vector(s) << shift;
    size_t first = asked->first_row >> shift;
    block *blocks = NULL;
    asked->layout.chunk_shift = shift;
    asked->first_row -= first << shift;
    call->block_count = divide_up(asked->first_row + asked->row_count, (size_t)1 << shift);
    TRY(TASK_RESERVE(t, blocks, call->block_count));
    call->blocks = blocks;
    for (size_t i = 0; i < call->block_count; i++) {
        size_t offset = (first + i) * chunk_bytes;
        span chunk = {numbers.data + offset, min_size(chunk_bytes, numbers.size - offset)};
        TRY(mapped_file_check(t, part->rows.file, chunk));
        blocks[i] =
            (block){part->chunk_ids[first + i], s->view->table_id, chunk.data, chunk.size, 0};
    }
    return STATUS_OK;
}

static float best_of(dense_formula formula, const float *scores, size_t count) {
    float sign = formula == DENSE_PRODUCT ? 1 : -1;
    float best = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        best = sign * scores[i] > best ? sign * scores[i] : best;
    }
    return sign * best;
}

static void add_best_matches(const scan *s, const dense_scores_arguments *done) {
    tile *to = s->tile;
    for (size_t query = 0; query < done->query_count; query++) {
        const float *scores = done->scores + query * done->row_count;
        for (size_t i = 0; i < to->count; i++) {
            double best = best_of(s->formula, scores + (to->starts[i] - to->starts[0]),
                                  to->ends[i] - to->starts[i]);
            to->sums[i] += s->formula == DENSE_EUCLID ? best * best : best;
        }
    }
}

static status sum_tile(task *t, const scan *s) {
    const tile *from = s->tile;
    size_t size = s->view->size;
    dense_scores_arguments asked = {.layout = {s->formula, size, .chunk_shift = 31},
                                    .first_row = from->starts[0],
                                    .row_count = from->ends[from->count - 1] - from->starts[0]};
    kernel_call call = {.op = OP_DENSE_SCORES,
                        .blocks = &from->last.tail,
                        .block_count = 1,
                        .dense_scores = &asked};
    size_t step = min_size(max_size(TILE_SCORES / asked.row_count, 1), s->query_vectors);
    TRY(from->last.part ? add_chunks(t, s, &call, &asked) : STATUS_OK);
    TRY(TASK_RESERVE(t, asked.scores, step * asked.row_count));
    asked.layout.rows = asked.first_row + asked.row_count;
    asked.layout.chunk_count = call.block_count;
    call.output = asked.scores;
    for (size_t first = 0; first < s->query_vectors; first += step) {
        asked.cells = s->query + first * size;
        call.queries = asked.query_count = min_size(step, s->query_vectors - first);
        call.output_bytes = asked.query_count * asked.row_count * sizeof *asked.scores;
        call.cpu_seconds =
            (double)(asked.query_count * asked.row_count * (size + 16)) * SECONDS_A_PRODUCT;
        TRY(task_check(t));
        TRY(compute_run(t, &call));
        add_best_matches(s, &asked);
    }
    return STATUS_OK;
}

/* The tile is empty once there are no more rows. */
static status next_tile(task *t, scan *s) {
    fill_tile(s);
    task_mark mark = task_take_mark(t);
    TRY(s->tile->count > 0 ? sum_tile(t, s) : STATUS_OK);
    task_rewind(t, mark);
    return STATUS_OK;
}

static status start_scan(task *t, const vector_view *view, span query, scan *out) {
    *out = (scan){view, metric_of(view->distance)->formula, (const float *)query.data,
                  query.size / sizeof(float) / view->size, .end_row = view->rows};
    return TASK_RESERVE(t, out->tile, 1);
}

static float score_in_tile(const scan *s, size_t index) {
    return dense_score_of_sum(s->formula, s->tile->sums[index]);
}

static status find_top(task *t, const vector_view *view, const top_query *query) {
    scan s;
    best_keys best;
    uint64_t *keys = NULL;
    TRY(start_scan(t, view, *(const span *)query->cells, &s));
    TRY(TASK_RESERVE(t, keys, query->limit));
    best_start(&best, keys, query->limit);
    s.mask = query->mask.bits;
    do {
        TRY(next_tile(t, &s));
        for (size_t i = 0; i < s.tile->count; i++) {
            hits_offer(&best, s.formula, s.tile->rows[i], score_in_tile(&s, i));
        }
    } while (s.tile->count > 0);
    hits_finish(&best, s.formula, query->hits);
    return STATUS_OK;
}

status multi_top(task *t, const vector_view *view, const top_query *queries, size_t count) {
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < count; i++) {
        TRY(find_top(t, view, &queries[i]));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status find_scores(task *t, const vector_view *view, const score_request *request,
                          size_t query) {
    scan s;
    float *scores = request->scores + query * request->row_count;
    TRY(start_scan(t, view, ((const span *)request->queries)[query], &s));
    memset(scores, 0, request->row_count * sizeof *scores);
    s.next_row = request->first_row;
    s.end_row = request->first_row + request->row_count;
    do {
        TRY(next_tile(t, &s));
        for (size_t i = 0; i < s.tile->count; i++) {
            scores[s.tile->rows[i] - request->first_row] = score_in_tile(&s, i);
        }
    } while (s.tile->count > 0);
    return STATUS_OK;
}

status multi_scores(task *t, const vector_view *view, const score_request *request) {
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < request->query_count; i++) {
        TRY(find_scores(t, view, request, i));
        task_rewind(t, mark);
    }
    return t->used_cpu || t->used_gpu ? STATUS_OK : compute_nothing(t);
}
