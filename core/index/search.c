/* Splits a search: the index takes the rows that it vouches for, and the newer ones are scanned. */
#include "core/base/bitmap.h"
#include "core/compute/compute.h"
#include "core/compute/operations/dense_score.h"
#include "core/index/tuning.h"
#include "core/segment/ordinals.h"

/* With so many newer rows for each that it covers, the index saves too little. */
enum { MOST_NEWER_SHARE = 3 };

size_t index_first_row(const vector_field *field, uint64_t ordinal) {
    uint32_t row = 0;
    uint64_t found = 0;
    return ordinal < ordinals_end(field) &&
                   ordinals_list(field, &ordinal, UINT64_MAX, 1, &row, &found)
               ? row
               : field->view->rows;
}

size_t mask_count_from(const row_mask *mask, size_t first_row, size_t rows) {
    if (!mask->bits || first_row == rows) {
        return rows - first_row;
    }
    const uint64_t *word = mask->bits + first_row / 64;
    uint64_t before = *word & ((UINT64_C(1) << first_row % 64) - 1);
    return bitmap_count(word, rows - first_row / 64 * 64) - (size_t)__builtin_popcountll(before);
}

status index_cover_rows(task *t, vector_index *index, const vector_field *field,
                        uint64_t end_ordinal, index_cover *out) {
    *out = (index_cover){.index = index, .field = field};
    end_ordinal = min_size(end_ordinal, ordinals_end(field));
    TRY(end_ordinal > 0 ? index->kind->cover(t, out, end_ordinal) : STATUS_OK);
    out->end_ordinal = out->contents ? min_size(out->end_ordinal, end_ordinal) : 0;
    out->rows = out->contents ? index_first_row(field, out->end_ordinal) : 0;
    return STATUS_OK;
}

static status mask_of_newer(task *t, const index_cover *cover, const row_mask *whole,
                            row_mask *out) {
    size_t rows = cover->field->view->rows;
    uint64_t *bits = NULL;
    TRY(TASK_NEW(t, bits, bitmap_words(rows)));
    bitmap_set_run(bits, cover->rows, rows - cover->rows);
    for (size_t word = cover->rows / 64; whole->bits && word < bitmap_words(rows); word++) {
        bits[word] &= whole->bits[word];
    }
    *out = (row_mask){bits, .count = mask_count_from(whole, cover->rows, rows)};
    return compute_new_task_id(t, &out->id);
}

/* From the back, so that it needs no room of its own. Earlier rows win a tie. */
static void merge_hits(dense_formula formula, const top_query *older, const top_query *newer) {
    for (size_t kept = older->limit, added = newer->limit; added > 0;) {
        size_t place = kept + added - 1;
        hit next = newer->hits[added - 1];
        if (kept > 0 && dense_key(formula, older->hits[kept - 1].score, 0) >
                            dense_key(formula, next.score, 0)) {
            next = older->hits[--kept];
        } else {
            added--;
        }
        if (place < older->limit) {
            older->hits[place] = next;
        }
    }
}

/* Neighbouring searches with one mask. */
static status add_newer_rows(task *t, const index_cover *cover, const index_search *searches,
                             size_t count) {
    const vector_view *view = cover->field->view;
    row_mask mask;
    top_query *scans = NULL;
    size_t scan_count = 0;
    TRY(mask_of_newer(t, cover, &searches->asked.mask, &mask));
    TRY(TASK_RESERVE(t, scans, count));
    for (size_t i = 0; i < count && mask.count > 0; i++) {
        if (searches[i].is_answered) {
            top_query *scan = &scans[scan_count++];
            *scan = (top_query){searches[i].asked.cells, mask,
                                min_size(searches[i].asked.limit, mask.count), NULL};
            TRY(TASK_RESERVE(t, scan->hits, scan->limit));
        }
    }
    /* An index can serve a GPU that is too small for the rows, so these few may stay on the CPU. */
    backend_choice asked = t->backend;
    t->backend = asked == BACKEND_GPU ? BACKEND_AUTO : asked;
    status result = scan_count > 0 ? view->kind->top(t, view, scans, scan_count) : STATUS_OK;
    t->backend = asked;
    TRY(result);
    for (size_t i = 0, scan = 0; scan < scan_count; i++) {
        if (searches[i].is_answered) {
            merge_hits(metric_of(view->distance)->formula, &searches[i].asked, &scans[scan++]);
        }
    }
    return STATUS_OK;
}

static status scan_newer_rows(task *t, const index_cover *cover, const index_search *searches,
                              size_t count) {
    task_mark mark = task_take_mark(t);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && searches[end].asked.mask.bits == searches[first].asked.mask.bits) {
            end++;
        }
        TRY(add_newer_rows(t, cover, searches + first, end - first));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

/* Moves the queries that the covered rows can fill to the batch, and the others to the front. */
static size_t take_queries(const index_cover *cover, top_query *queries, size_t count,
                           index_batch *batch) {
    size_t left = 0;
    size_t newer = 0;
    const uint64_t *counted = NULL;
    for (size_t i = 0; i < count; i++) {
        top_query query = queries[i];
        if (i == 0 || query.mask.bits != counted) {
            newer = mask_count_from(&query.mask, cover->rows, cover->field->view->rows);
            counted = query.mask.bits;
        }
        size_t older = query.mask.count - newer;
        if (older < query.limit || newer > MOST_NEWER_SHARE * older) {
            queries[left++] = query;
        } else {
            query.mask.count = older;
            batch->searches[batch->count++] = (index_search){.asked = query};
        }
    }
    return left;
}

status search_indexed(task *t, const vector_field *field, const search_params *params,
                      top_query *queries, size_t *count) {
    vector_index *index = field->attachments[ATTACHMENT_INDEX];
    if (!index || params->exact) {
        return STATUS_OK;
    }
    index_tuning tuning;
    index_cover cover;
    TRY(tuning_get(t, index, field, &tuning));
    TRY(index_cover_rows(t, index, field,
                         index->kind->is_steered(params) ? UINT64_MAX : tuning.end_ordinal,
                         &cover));
    if (cover.rows == 0) {
        return STATUS_OK;
    }
    index_batch batch = {.tuning = &tuning, .params = params};
    TRY(TASK_RESERVE(t, batch.searches, *count));
    *count = take_queries(&cover, queries, *count, &batch);
    TRY(index->kind->choose_efforts(t, &cover, &batch));
    TRY(index->kind->search(t, &cover, batch.searches, batch.count));
    size_t rows = field->view->rows;
    TRY(cover.rows < rows ? scan_newer_rows(t, &cover, batch.searches, batch.count) : STATUS_OK);
    for (index_search *s = batch.searches; s < batch.searches + batch.count; s++) {
        if (!s->is_answered) {
            s->asked.mask.count += mask_count_from(&s->asked.mask, cover.rows, rows);
            queries[(*count)++] = s->asked;
        }
    }
    return STATUS_OK;
}
