#include "core/index/ivf/probing.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/compute/crossovers.h"
#include "core/cpu/dense/best.h"
#include "core/vectors/dense/rows.h"

/* A slice is cut off at this many costs and keys, or when its scan would hold up other queries. */
enum { SLICE_VALUES = 1 << 20, RESCORED_AT_ONCE = 16, WIDENING = 4 };
static const double SLICE_SECONDS = 0.2;

typedef struct {
    const task *task;
    const indexed_rows *rows;
    list_search *searches;
    size_t count;
    list_query *queries;
    float *costs;    /* queries x the padded number of lists */
    uint64_t *spare; /* a key for each list, by worker */
    uint64_t *keys;
} slice;

static int compare_keys(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static size_t padded_lists(const indexed_rows *rows) {
    return rows->index->probe_shape.panels * CENTROID_PANEL;
}

static void choose_step(void *context, size_t index, size_t worker) {
    const slice *s = context;
    size_t lists = s->rows->index->model.facts.lists;
    const float *costs = s->costs + index * padded_lists(s->rows);
    best_keys best;
    best_start(&best, s->spare + worker * lists, s->searches[index].probes);
    for (size_t first = 0; first < lists; first += 4 * CENTROID_PANEL) {
        uint64_t keys[4 * CENTROID_PANEL];
        size_t count = 0;
        float worst = dense_key_score(DENSE_COST, best_worst(&best));
        for (size_t list = first; list < min_size(first + COUNT_OF(keys), lists); list++) {
            /* Until the heap is full its worst is NaN, which lets everything in. */
            if (!(costs[list] > worst)) {
                keys[count++] = dense_key(DENSE_COST, costs[list], list);
            }
        }
        best_offer(&best, keys, count);
    }
    qsort(best.keys, best.limit, sizeof *best.keys, compare_keys);
    for (size_t i = 0; i < best.limit; i++) {
        ((uint32_t *)s->queries[index].lists)[i] = (uint32_t)best.keys[i];
    }
}

static status choose_lists(task *t, slice *s) {
    const ivf_index *index = s->rows->index;
    size_t size = s->rows->view->size;
    size_t cost_count = s->count * padded_lists(s->rows);
    float *cells = NULL;
    TRY(TASK_RESERVE(t, cells, s->count * size));
    TRY(TASK_RESERVE(t, s->costs, cost_count));
    TRY(TASK_RESERVE(t, s->spare, parallel_width(t) * index->model.facts.lists));
    TRY(TASK_NEW(t, s->queries, s->count));
    for (size_t i = 0; i < s->count; i++) {
        s->queries[i].cells =
            memcpy(cells + i * size, s->searches[i].asked.cells, size * sizeof *cells);
        s->queries[i].list_count = s->searches[i].probes;
        TRY(TASK_RESERVE(t, s->queries[i].lists, s->searches[i].probes));
    }
    block table = index->probe_block;
    table.owner = s->rows->view->table_id;
    TRY(compute_run(
        t,
        &(kernel_call){.op = OP_CENTROID_COSTS,
                       .blocks = &table,
                       .block_count = 1,
                       .centroid_costs = &(centroid_costs_arguments){index->probe_shape, cells,
                                                                     s->count, s->costs},
                       .output = s->costs,
                       .output_bytes = cost_count * sizeof *s->costs,
                       .cpu_seconds = (double)(cost_count * size) * SECONDS_A_CENTROID_PRODUCT}));
    parallel_for(t, s->count, choose_step, s);
    return STATUS_OK;
}

static double scan_seconds(const indexed_rows *rows, const list_search *search) {
    const index_model *model = &rows->index->model;
    double a_row = model->shape.parts == 0
                       ? (double)model->shape.size * SECONDS_A_LISTED_CELL
                       : (double)code_bytes(model->shape) *
                             (model->shape.bits == 4 ? SECONDS_A_NIBBLE_PAIR : SECONDS_A_CODE_BYTE);
    return a_row * (double)(rows->view->rows * search->probes) / (double)model->facts.lists;
}

static status scan_lists(task *t, slice *s) {
    const vector_view *view = s->rows->view;
    const inverted_lists *lists = s->rows->lists;
    const dense_layout *layout = &dense_view_of(view)->layout;
    const uint32_t **starts = NULL;
    TRY(TASK_RESERVE(t, starts, lists->count));
    for (size_t i = 0; i < lists->count; i++) {
        starts[i] = lists->runs[i]->starts;
    }
    block *blocks = NULL;
    TRY(TASK_RESERVE(t, blocks, ivf_block_count(lists) + s->count + layout->chunk_count));
    ivf_blocks(s->rows->index, lists, view->table_id, blocks);
    kernel_call call = {.op = OP_LIST_SCAN,
                        .blocks = blocks,
                        .block_count = ivf_block_count(lists),
                        .queries = s->count};
    size_t key_count = 0;
    for (size_t i = 0; i < s->count; i++) {
        const row_mask *mask = &s->searches[i].asked.mask;
        if (mask->bits && blocks[call.block_count - 1].id != mask->id) {
            blocks[call.block_count++] = (block){mask->id, view->table_id, mask->bits,
                                                 bitmap_words(view->rows) * sizeof *mask->bits, 0};
        }
        s->queries[i].mask_block = mask->bits ? call.block_count - 1 : LIST_NO_MASK;
        s->queries[i].wanted = s->searches[i].candidates;
        s->queries[i].first_key = key_count;
        key_count += s->searches[i].candidates;
        call.cpu_seconds += scan_seconds(s->rows, &s->searches[i]);
    }
    TRY(TASK_RESERVE(t, s->keys, key_count));
    list_scan_arguments a = {
        s->rows->index->model.shape, s->rows->rows, lists->count, starts,  call.block_count,
        layout->chunk_shift,         s->queries,    s->count,     s->keys, layout->datatype};
    if (a.shape.parts == 0) {
        TRY(dense_verify(t, view));
        dense_cell_blocks(view, blocks + call.block_count);
        call.block_count += layout->chunk_count;
    }
    call.list_scan = &a;
    call.output = s->keys;
    call.output_bytes = key_count * sizeof *s->keys;
    return compute_run(t, &call);
}

static void prefetch_rows(const vector_view *view, const uint64_t *keys, size_t count) {
    size_t bytes = min_size(dense_stored_bytes(&dense_view_of(view)->layout, 1), 512);
    for (size_t i = 0; i < count && keys[i] != DENSE_NO_KEY; i++) {
        const char *row = dense_row_address(view, (uint32_t)keys[i]);
        for (size_t at = 0; at < bytes; at += 64) {
            __builtin_prefetch(row + at);
        }
    }
}

/* From host memory, so that the GPU need hold only the codes. The heap of exact keys takes the
 * place of candidates that have been read. */
static void rescore_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const slice *s = context;
    const vector_view *view = s->rows->view;
    list_search *search = &s->searches[index];
    dense_formula formula = dense_view_of(view)->layout.formula;
    uint64_t *candidates = s->keys + s->queries[index].first_key;
    best_keys best;
    best_start(&best, candidates, search->asked.limit);
    for (size_t first = 0; first < search->candidates; first += RESCORED_AT_ONCE) {
        size_t end = min_size(first + RESCORED_AT_ONCE, search->candidates);
        prefetch_rows(view, candidates + end, min_size(RESCORED_AT_ONCE, search->candidates - end));
        uint32_t rows[RESCORED_AT_ONCE];
        size_t count = 0;
        for (size_t i = first; i < end && candidates[i] != DENSE_NO_KEY; i++) {
            rows[count++] = (uint32_t)candidates[i];
        }
        float scores[RESCORED_AT_ONCE];
        uint64_t keys[RESCORED_AT_ONCE];
        dense_score_rows(s->task->runtime->isa, view, search->asked.cells, rows, count, scores);
        for (size_t i = 0; i < count; i++) {
            keys[i] = dense_key(formula, scores[i], rows[i]);
        }
        best_offer(&best, keys, count);
    }
    qsort(best.keys, best.count, sizeof *best.keys, compare_keys);
    for (size_t rank = 0; rank < best.count; rank++) {
        search->asked.hits[rank] =
            (hit){(uint32_t)best.keys[rank], dense_key_score(formula, best.keys[rank])};
    }
    search->found = best.count;
}

static size_t slice_length(const indexed_rows *rows, const list_search *searches, size_t count) {
    size_t length = 0;
    double seconds = 0;
    for (size_t values = 0; length < count && values < SLICE_VALUES && seconds < SLICE_SECONDS;
         length++) {
        values += padded_lists(rows) + searches[length].candidates + rows->view->size;
        seconds += scan_seconds(rows, &searches[length]);
    }
    return length;
}

status search_lists(task *t, const indexed_rows *rows, list_search *searches, size_t count) {
    size_t lists = rows->index->model.facts.lists;
    task_mark mark = task_take_mark(t);
    while (count > 0) {
        slice s = {.task = t,
                   .rows = rows,
                   .searches = searches,
                   .count = slice_length(rows, searches, count)};
        TRY(choose_lists(t, &s));
        TRY(scan_lists(t, &s));
        parallel_for(t, s.count, rescore_step, &s);
        task_rewind(t, mark);
        /* Those that came up short move to the slice's end, and start the next. */
        size_t done = s.count;
        for (size_t i = s.count; i-- > 0;) {
            if (searches[i].found < searches[i].asked.limit) {
                if (searches[i].probes == lists) {
                    return fail(t, STATUS_DAMAGED, "the index's lists lack some of the rows");
                }
                searches[i].probes = min_size(searches[i].probes * WIDENING, lists);
                searches[--done] = searches[i];
            }
        }
        searches += done;
        count -= done;
    }
    return STATUS_OK;
}
