/* A model that loads must send every row to a leaf. */
#include <math.h>

#include "core/forest/model.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_FEATURES = 1000 };

static void destroy_model(void *model) {
    forest_model_destroy(model);
}

status fuzz_xgboost(task *t, span input) {
    static const float values[] = {0, 1, 2, -1, 0.5F, 70, 1e30F, NAN, INFINITY};
    size_t trees = 0;
    forest_model *model = NULL;
    TRY(xgboost_count_trees(t, input, &trees));
    TRY(xgboost_read(t, input, trees, &model));
    TRY(task_defer(t, destroy_model, model));
    if (model->features > MOST_FEATURES) {
        return STATUS_OK;
    }
    float *cells = NULL;
    uint32_t *leaves = NULL;
    TRY(TASK_RESERVE(t, cells, COUNT_OF(values) * model->features));
    TRY(TASK_RESERVE(t, leaves, COUNT_OF(values) * trees));
    for (size_t i = 0; i < COUNT_OF(values) * model->features; i++) {
        cells[i] = values[(i / model->features + i % model->features) % COUNT_OF(values)];
    }
    matrix features = {NUMBERS_FLOAT_OR_GAP, COUNT_OF(values), model->features, cells};
    require(forest_model_apply(t, model, &features, leaves) == STATUS_OK);
    return STATUS_OK;
}
