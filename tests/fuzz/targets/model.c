/* A model that loads must know its features by their names, and send every row to a leaf. */
#include <math.h>

#include "core/forest/file.h"
#include "core/forest/row.h"
#include "core/json/number.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_FEATURES = 1000 };

static void destroy_model(void *model) {
    forest_model_destroy(model);
}

static void try_names(task *t, const forest_model *model, void *cells) {
    static const feature_value values[] = {{VALUE_TEXT, {"Z\xc3\xbcrich", 7}, NAN, false},
                                           {VALUE_TEXT, {"a", 1}, NAN, true},
                                           {VALUE_NUMBER, {"4", 1}, 4, true},
                                           {VALUE_BOOLEAN, {"true", 4}, 1, false},
                                           {VALUE_GAP, {"NA", 2}, NAN, true}};
    for (size_t feature = 0; feature < schema_name_count(&model->schema); feature++) {
        require(schema_find(&model->schema, schema_name(&model->schema, feature)) == feature);
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            forest_put_value(t, model, feature, values[i], cells);
        }
    }
}

status fuzz_model(task *t, span input) {
    static const double values[] = {0, 1, 2, -1, -0.5, 0.5, 70, 1e30, NAN};
    size_t trees = 0;
    size_t feature_count = 0;
    forest_model *model = NULL;
    TRY(forest_file_measure(t, input, &trees, &feature_count));
    TRY(forest_file_read(t, input, trees, &model));
    TRY(task_defer(t, destroy_model, model));
    if (feature_count > MOST_FEATURES) {
        return STATUS_OK;
    }
    double *cells = NULL;
    uint32_t *leaves = NULL;
    TRY(TASK_RESERVE(t, cells, COUNT_OF(values) * feature_count));
    TRY(TASK_RESERVE(t, leaves, COUNT_OF(values) * trees));
    try_names(t, model, cells);
    for (size_t i = 0; i < COUNT_OF(values) * feature_count; i++) {
        number_store(values[(i / feature_count + i % feature_count) % COUNT_OF(values)],
                     model->cells, (char *)cells + i * number_bytes(model->cells));
    }
    matrix features = {model->cells, COUNT_OF(values), feature_count, cells};
    require(forest_model_apply(t, model, &features, leaves) == STATUS_OK);
    return STATUS_OK;
}
