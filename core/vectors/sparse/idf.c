/* Document frequencies are counted from the posting lists for each query, so they are always those
 * of the rows that are live. As in Qdrant, an empty row is no document. */
#include <math.h>

#include "core/base/bitmap.h"
#include "core/vectors/sparse/view.h"

/* `mask` is NULL if every row below `end_row` counts. */
static size_t count_rows(posting_list list, size_t first_row, size_t end_row,
                         const uint64_t *mask) {
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++) {
        size_t row = first_row + list.rows[i];
        count += row < end_row && (!mask || bitmap_get(mask, row));
    }
    return count;
}

status sparse_count_documents(task *t, const vector_view *rows, row_mask corpus, const void *cells,
                              size_t *counts) {
    const sparse_view *view = (const sparse_view *)rows;
    sparse_row query = sparse_row_of(*(const span *)cells);
    size_t end_row = view->rows.base.rows;
    const uint64_t *mask = corpus.count == view->rows.stored_rows ? NULL : corpus.bits;
    posting_list *lists = NULL;
    TRY(TASK_RESERVE(t, lists, query.count + 1));
    for (const run_link *link = view->newest; link; link = link->older) {
        bool all_count = !mask && link->first_row + link->run.row_count <= end_row;
        TRY(task_check(t));
        posting_run_find(&link->run, query, lists);
        lists[query.count] = posting_run_empty_rows(&link->run);
        for (size_t i = 0; i <= query.count; i++) {
            counts[i] +=
                all_count ? lists[i].count : count_rows(lists[i], link->first_row, end_row, mask);
        }
    }
    return STATUS_OK;
}

status sparse_weigh_by_idf(task *t, size_t rows, const size_t *counts, const void **cells) {
    sparse_row query = sparse_row_of(*(const span *)*cells);
    span *weighted = NULL;
    TRY(sparse_create_row(t, query.count, &weighted));
    sparse_row out = sparse_row_of(*weighted);
    for (size_t i = 0; i < query.count; i++) {
        double with = (double)counts[i];
        double without = (double)rows - (double)counts[query.count] - with;
        out.indices[i] = query.indices[i];
        out.values[i] = (float)(query.values[i] * log((without + 0.5) / (with + 0.5) + 1));
    }
    *cells = weighted;
    return STATUS_OK;
}
