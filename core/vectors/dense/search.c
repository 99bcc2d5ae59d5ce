/* Turns dense searches into kernel calls, and their keys into hits. */
#include "core/vectors/dense/search.h"

#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/compute/crossovers.h"
#include "core/vectors/dense/codes.h"

/* What one call may hold, which bounds the scratch of a search. One query is always let in. */
enum { CALL_QUERIES = 1024, CALL_CELLS = 2 << 20, CALL_KEYS = 2 << 20, STEP_QUERIES = 32 };

/* Rough rates on one core, for the dispatcher. */
static const double SECONDS_A_CODE = 4e-11;
static const double SECONDS_A_CELL = 2e-10;

typedef struct {
    instruction_set isa;
    const dense_view *view;
    const top_query *asked;
    size_t count, key_count, code_stride;
    dense_query *queries;
    float *cells, *centred;
    int8_t *codes;
    uint64_t *keys;
} batch;

/* The rows and their copy, with room for `extra` blocks after them. They are not verified. */
static status view_blocks(task *t, const vector_view *view, size_t extra, block **blocks) {
    size_t chunks = dense_view_of(view)->layout.chunk_count;
    TRY(TASK_RESERVE(t, *blocks, DENSE_BLOCKS_A_CHUNK * chunks + extra));
    dense_all_blocks(view, *blocks);
    return STATUS_OK;
}

void dense_warm(task *t, const vector_view *view) {
    task_mark mark = task_take_mark(t);
    block *blocks = NULL;
    if (dense_verify(t, view) == STATUS_OK && view_blocks(t, view, 0, &blocks) == STATUS_OK) {
        compute_warm(t, blocks, DENSE_BLOCKS_A_CHUNK * dense_view_of(view)->layout.chunk_count);
    }
    task_rewind(t, mark);
}

static void code_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const batch *b = context;
    const dense_layout *layout = &b->view->layout;
    for (size_t i = index * STEP_QUERIES; i < min_size((index + 1) * STEP_QUERIES, b->count); i++) {
        float *cells = b->cells + i * layout->size;
        memcpy(cells, b->asked[i].cells, layout->size * sizeof *cells);
        if (layout->coded_rows > 0) {
            b->queries[i].terms =
                dense_code_query(b->isa, b->view, cells, b->centred + i * layout->size,
                                 b->codes + i * b->code_stride);
        }
    }
}

static void sort_by_insertion(uint64_t *keys, size_t count) {
    for (size_t sorted = 1; sorted < count; sorted++) {
        uint64_t key = keys[sorted];
        size_t at = sorted;
        for (; at > 0 && keys[at - 1] > key; at--) {
            keys[at] = keys[at - 1];
        }
        keys[at] = key;
    }
}

/* A byte at a time, there and back. `spare` has room for the keys, at any alignment. */
static void sort_by_radix(uint64_t *keys, void *spare, size_t count) {
    char *sides[2] = {(char *)keys, spare};
    for (size_t pass = 0; pass < sizeof *keys; pass++) {
        const unsigned char *from = (const unsigned char *)sides[pass % 2];
        char *to = sides[1 - pass % 2];
        size_t starts[256 + 1] = {0};
        for (size_t i = 0; i < count; i++) {
            starts[from[i * sizeof *keys + pass] + 1]++;
        }
        for (size_t digit = 1; digit < 256; digit++) {
            starts[digit] += starts[digit - 1];
        }
        for (size_t i = 0; i < count; i++) {
            const unsigned char *key = from + i * sizeof *keys;
            memcpy(to + starts[key[pass]]++ * sizeof *keys, key, sizeof *keys);
        }
    }
}

_Static_assert(sizeof(hit) == sizeof(uint64_t), "hits serve as the sort's spare room");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the sort reads the low byte first");

static void hits_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const batch *b = context;
    for (size_t i = index * STEP_QUERIES; i < min_size((index + 1) * STEP_QUERIES, b->count); i++) {
        const top_query *asked = &b->asked[i];
        uint64_t *keys = b->keys + b->queries[i].first_key;
        if (asked->limit <= 128) {
            sort_by_insertion(keys, asked->limit);
        } else {
            sort_by_radix(keys, asked->hits, asked->limit);
        }
        for (size_t rank = 0; rank < asked->limit; rank++) {
            asked->hits[rank] =
                (hit){(uint32_t)keys[rank], dense_key_score(b->view->layout.formula, keys[rank])};
        }
    }
}

/* Neighbouring queries with the same mask share its block. */
static size_t add_mask(const vector_view *view, const row_mask *mask, block *blocks,
                       size_t *count) {
    if (!mask->bits) {
        return DENSE_NO_MASK;
    }
    if (blocks[*count - 1].id != mask->id) {
        blocks[(*count)++] = (block){mask->id, view->table_id, mask->bits,
                                     bitmap_words(view->rows) * sizeof *mask->bits, 0};
    }
    return *count - 1;
}

double dense_top_seconds(const vector_view *view, const top_query *query) {
    const dense_layout *layout = &dense_view_of(view)->layout;
    size_t passing = query->mask.bits ? query->mask.count : layout->rows;
    double exact = (double)passing * SECONDS_A_CELL;
    double screened = (double)layout->rows * SECONDS_A_CODE + (double)query->limit * SECONDS_A_CELL;
    return (double)(layout->size + 16) * (layout->coded_rows > 0 ? fmin(exact, screened) : exact);
}

/* A GPU is sent every row. The CPU reads few of the cells, so they can stay on the disk. */
static status run_verified(task *t, const vector_view *view, const kernel_call *call,
                           dense_top_arguments *arguments) {
    if (!dense_view_of(view)->chunks[0]->file || t->backend == BACKEND_GPU ||
        isfinite(compute_gpu_seconds(t, call->op, call->cpu_seconds))) {
        TRY(dense_verify(t, view));
        return compute_run(t, call);
    }
    lazy_verifier verifier = lazy_verifier_of(view);
    arguments->verifier = &verifier.base;
    status result = compute_run_on(t, call, BACKEND_CPU);
    arguments->verifier = NULL;
    return result == STATUS_OK ? lazy_verifier_check(t, &verifier) : result;
}

static status run_batch(task *t, batch *b) {
    const vector_view *view = &b->view->base;
    const dense_layout *layout = &b->view->layout;
    block *blocks = NULL;
    TRY(view_blocks(t, view, b->count, &blocks));
    TRY(TASK_NEW(t, b->queries, b->count));
    TRY(TASK_RESERVE(t, b->cells, b->count * layout->size));
    TRY(TASK_RESERVE(t, b->centred, b->count * layout->size));
    b->code_stride = round_up(layout->size, STRIP);
    TRY(TASK_NEW(t, b->codes, b->count * b->code_stride));
    TRY(TASK_RESERVE(t, b->keys, b->key_count));
    dense_top_arguments arguments = {.layout = *layout,
                                     .centre = b->view->frame->centre,
                                     .query_count = b->count,
                                     .queries = b->queries,
                                     .cells = b->cells,
                                     .centred = b->centred,
                                     .codes = b->codes,
                                     .code_stride = b->code_stride,
                                     .keys = b->keys};
    kernel_call call = {.op = OP_DENSE_TOP,
                        .blocks = blocks,
                        .block_count = DENSE_BLOCKS_A_CHUNK * layout->chunk_count,
                        .dense_top = &arguments,
                        .output = b->keys,
                        .output_bytes = b->key_count * sizeof *b->keys,
                        .queries = b->count};
    for (size_t i = 0, first_key = 0; i < b->count; first_key += b->asked[i++].limit) {
        b->queries[i].limit = b->asked[i].limit;
        b->queries[i].first_key = first_key;
        b->queries[i].mask_block = add_mask(view, &b->asked[i].mask, blocks, &call.block_count);
        call.cpu_seconds += dense_top_seconds(view, &b->asked[i]);
    }
    parallel_for(t, divide_up(b->count, STEP_QUERIES), code_step, b);
    TRY(run_verified(t, view, &call, &arguments));
    parallel_for(t, divide_up(b->count, STEP_QUERIES), hits_step, b);
    return STATUS_OK;
}

static status top_in_one_frame(task *t, const vector_view *view, const top_query *queries,
                               size_t count) {
    size_t most = min_size(CALL_QUERIES, CALL_CELLS / view->size);
    for (size_t done = 0; done < count;) {
        batch b = {.isa = t->runtime->isa, .view = dense_view_of(view), .asked = queries + done};
        do {
            b.key_count += b.asked[b.count++].limit;
        } while (done + b.count < count && b.count < most &&
                 b.key_count + b.asked[b.count].limit <= CALL_KEYS);
        task_mark mark = task_take_mark(t);
        TRY(run_batch(t, &b));
        task_rewind(t, mark);
        done += b.count;
    }
    return STATUS_OK;
}

static const dense_frame *frame_of_chunk(const dense_view *view, size_t chunk) {
    return view->chunks[chunk]->frame ? view->chunks[chunk]->frame : view->frame;
}

/* The chunks from `first` that were coded about one centre, as a view. */
static dense_view run_of_one_frame(const dense_view *view, size_t first) {
    const dense_layout *layout = &view->layout;
    dense_view run = *view;
    run.chunks += first;
    run.frame = frame_of_chunk(view, first);
    size_t end = first + 1;
    while (end < layout->chunk_count && frame_of_chunk(view, end)->name == run.frame->name) {
        end++;
    }
    size_t first_row = first << layout->chunk_shift;
    size_t end_row = end << layout->chunk_shift;
    run.layout.chunk_count = end - first;
    run.base.rows = run.layout.rows = min_size(layout->rows, end_row) - first_row;
    run.layout.coded_rows = min_size(layout->coded_rows, end_row) - first_row;
    return run;
}

typedef struct {
    compute *compute;
    top_query *queries;
    size_t count;
} run_queries;

static void forget_masks(void *object) {
    const run_queries *asked = object;
    for (size_t i = 0; i < asked->count; i++) {
        compute_forget_block(asked->compute, asked->queries[i].mask.id);
    }
}

static row_mask mask_of_run(row_mask whole, const dense_view *run, size_t first_row) {
    if (!whole.bits) {
        return (row_mask){.count = run->base.rows};
    }
    const uint64_t *bits = whole.bits + first_row / 64;
    return (row_mask){bits, bitmap_count(bits, run->base.rows), compute_new_id()};
}

/* From the back, so that it needs no room of its own. Earlier rows win a tie. */
static void merge_hits(dense_formula formula, const top_query *best, size_t *found,
                       const top_query *later, size_t first_row) {
    size_t kept = *found;
    size_t added = later->limit;
    *found = min_size(best->limit, kept + added);
    while (added > 0) {
        hit next = later->hits[added - 1];
        next.row += (uint32_t)first_row;
        size_t place = kept + added - 1;
        if (kept > 0 &&
            dense_key(formula, best->hits[kept - 1].score, 0) > dense_key(formula, next.score, 0)) {
            next = best->hits[--kept];
        } else {
            added--;
        }
        if (place < best->limit) {
            best->hits[place] = next;
        }
    }
}

static status add_run(task *t, const dense_view *run, size_t first_row, const top_query *queries,
                      size_t count, size_t *found) {
    run_queries *asked = NULL;
    size_t *owners = NULL;
    TRY(TASK_NEW(t, asked, 1));
    TRY(TASK_RESERVE(t, asked->queries, count));
    TRY(TASK_RESERVE(t, owners, count));
    asked->compute = t->runtime->compute;
    TRY(task_defer(t, forget_masks, asked));
    row_mask mask = {0};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || queries[i].mask.bits != queries[i - 1].mask.bits) {
            mask = mask_of_run(queries[i].mask, run, first_row);
        }
        top_query query = {queries[i].cells, mask, min_size(queries[i].limit, mask.count), NULL};
        if (query.limit > 0) {
            TRY(TASK_RESERVE(t, query.hits, query.limit));
            owners[asked->count] = i;
            asked->queries[asked->count++] = query;
        }
    }
    TRY(top_in_one_frame(t, &run->base, asked->queries, asked->count));
    for (size_t i = 0; i < asked->count; i++) {
        merge_hits(run->layout.formula, &queries[owners[i]], &found[owners[i]], &asked->queries[i],
                   first_row);
    }
    return STATUS_OK;
}

/* Segments share a centre, and so one call, unless the data has moved far since the first. */
status dense_top(task *t, const vector_view *view, const top_query *queries, size_t count) {
    const dense_view *dense = dense_view_of(view);
    const dense_layout *layout = &dense->layout;
    if (layout->coded_rows == 0 ||
        run_of_one_frame(dense, 0).layout.chunk_count == layout->chunk_count) {
        return top_in_one_frame(t, view, queries, count);
    }
    size_t *found = NULL;
    TRY(TASK_NEW(t, found, count));
    task_mark mark = task_take_mark(t);
    for (size_t chunk = 0; chunk < layout->chunk_count;) {
        dense_view run = run_of_one_frame(dense, chunk);
        TRY(add_run(t, &run, chunk << layout->chunk_shift, queries, count, found));
        task_rewind(t, mark);
        chunk += run.layout.chunk_count;
    }
    return STATUS_OK;
}

status dense_scores_call(task *t, const vector_view *view, const score_request *request,
                         kernel_call *out) {
    dense_scores_arguments *arguments = NULL;
    block *blocks = NULL;
    TRY(TASK_RESERVE(t, arguments, 1));
    TRY(dense_verify(t, view));
    TRY(view_blocks(t, view, 0, &blocks));
    *arguments = (dense_scores_arguments){.layout = dense_view_of(view)->layout,
                                          .query_count = request->query_count,
                                          .cells = request->queries,
                                          .first_row = request->first_row,
                                          .row_count = request->row_count,
                                          .scores = request->scores};
    size_t count = request->query_count * request->row_count;
    *out = (kernel_call){.op = OP_DENSE_SCORES,
                         .blocks = blocks,
                         .block_count = arguments->layout.chunk_count,
                         .dense_scores = arguments,
                         .output = request->scores,
                         .output_bytes = count * sizeof *request->scores,
                         .queries = request->query_count,
                         .cpu_seconds = (double)count * (double)(view->size + 16) * SECONDS_A_CELL};
    return STATUS_OK;
}

status dense_scores(task *t, const vector_view *view, const score_request *request) {
    if (request->query_count == 0 || request->row_count == 0) {
        compute_nothing(t);
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(t);
    kernel_call call;
    TRY(dense_scores_call(t, view, request, &call));
    TRY(compute_run(t, &call));
    task_rewind(t, mark);
    return STATUS_OK;
}
