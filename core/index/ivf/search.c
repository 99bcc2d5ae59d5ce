/* Decides which queries the lists answer, and with how many probes and candidates. */
#include "core/index/ivf/search.h"

#include <math.h>

#include "core/index/ivf/following.h"
#include "core/index/ivf/probing.h"

enum { TUNED_LIMIT = 10 };

/* A filter or a longer answer reaches further from the query than the tuned one did. */
static list_search plan(const vector_field *field, const index_model *model,
                        const search_params *params, const top_query *query) {
    double length = fmax((double)query->limit / TUNED_LIMIT, 1);
    double thinning = (double)field->live_rows / (double)query->mask.count;
    double probes = params->probes ? (double)params->probes
                                   : round((double)model->facts.probes * thinning * cbrt(length));
    double candidates = params->rescore ? (double)params->rescore
                                        : (double)model->facts.rescore * pow(length, 0.75);
    size_t wanted = model->shape.parts ? (size_t)fmin(candidates, (double)query->mask.count) : 0;
    return (list_search){*query, (size_t)fmin(probes, (double)model->facts.lists),
                         max_size(wanted, query->limit), 0};
}

/* So few rows pass that reading them all is less than reading the lists. */
static bool is_cheaper_exact(const vector_field *field, const index_model *model,
                             const list_search *search) {
    size_t passing = search->asked.mask.count;
    size_t listed = field->live_rows * search->probes / model->facts.lists;
    size_t row_bytes = field->spec.size * sizeof(float);
    size_t listed_bytes = model->shape.parts
                              ? listed * code_bytes(model->shape)
                              : passing * search->probes / model->facts.lists * row_bytes;
    return passing * row_bytes <= listed_bytes + search->candidates * row_bytes;
}

status ivf_search(task *t, vector_index *base, const vector_field *field,
                  const search_params *params, top_query *queries, size_t *count) {
    ivf_index *index = (ivf_index *)base;
    inverted_lists *lists = NULL;
    TRY(ivf_lists_for_query(t, index, field, &lists));
    if (!lists) {
        return STATUS_OK;
    }
    list_search *searches = NULL;
    size_t indexed = 0;
    size_t exact = 0;
    TRY(TASK_RESERVE(t, searches, *count));
    for (size_t i = 0; i < *count; i++) {
        searches[indexed] = plan(field, &index->model, params, &queries[i]);
        if (is_cheaper_exact(field, &index->model, &searches[indexed])) {
            queries[exact++] = queries[i];
        } else {
            indexed++;
        }
    }
    *count = exact;
    return search_lists(t, &(indexed_rows){index, lists, field->view}, searches, indexed);
}
