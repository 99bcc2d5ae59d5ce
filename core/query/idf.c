#include "core/query/idf.h"

#include "core/segment/shards.h"
#include "core/vectors/sparse/sparse.h"

status idf_weigh(task *t, const vector_field *field, row_mask corpus, const void **cells) {
    size_t *counts = NULL;
    TRY(TASK_NEW(t, counts, sparse_row_of(*(const span *)*cells).count + 1));
    TRY(field->shards ? field->shards->count_documents(t, field, corpus, *cells, counts)
                      : sparse_count_documents(t, field->view, corpus, *cells, counts));
    return sparse_weigh_by_idf(t, corpus.count, counts, cells);
}
