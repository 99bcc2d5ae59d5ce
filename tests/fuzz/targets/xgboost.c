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
    size_t feature_count = 0;
    forest_model *model = NULL;
    TRY(xgboost_read_size(t, input, &trees, &feature_count));
    TRY(xgboost_read(t, input, trees, &model));
    TRY(task_defer(t, destroy_model, model));
    if (feature_count > MOST_FEATURES) {
        return STATUS_OK;
    }
    float *cells = NULL;
    uint32_t *leaves = NULL;
    TRY(TASK_RESERVE(t, cells, COUNT_OF(values) * feature_count));
    TRY(TASK_RESERVE(t, leaves, COUNT_OF(values) * trees));
    for (size_t i = 0; i < COUNT_OF(values) * feature_count; i++) {
        cells[i] = values[(i / feature_count + i % feature_count) % COUNT_OF(values)];
    }
    matrix features = {NUMBERS_FLOAT_OR_GAP, COUNT_OF(values), feature_count, cells};
    require(forest_model_apply(t, model, &features, leaves) == STATUS_OK);
    return STATUS_OK;
}
