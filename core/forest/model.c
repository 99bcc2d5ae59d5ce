/* Walks rows down trees, deciding as XGBoost does. */
#include "core/forest/model.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/base/pool.h"

/* Rows walk a tree side by side, so that one's wait for a node hides behind the others'. */
enum { ROWS_ABREAST = 16, ROWS_A_STEP = 128, TREES_A_STEP = 256 };

void forest_model_destroy(forest_model *model) {
    buffer_free(&model->roots);
    buffer_free(&model->nodes);
    buffer_free(&model->categories);
    memory_free(model);
}

/* A value that can be no category is in no list. A fraction is cut off. */
static bool is_listed(const uint32_t *list, float value) {
    if (value < 0 || value >= FOREST_CATEGORIES_END) {
        return false;
    }
    size_t low = 1;
    for (size_t high = (size_t)list[0] + 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (list[middle] < (uint32_t)value) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low <= list[0] && list[low] == (uint32_t)value;
}

static inline bool goes_right(const forest_model *model, const forest_node *node, float value) {
    bool missing = isnan(value);
    if ((node->flags & NODE_CATEGORICAL) && !missing) {
        return is_listed((const uint32_t *)model->categories.data + node->categories, value);
    }
    return (value >= node->threshold) | (missing & node->flags);
}

typedef struct {
    const forest_model *model;
    const matrix *features;
    uint32_t *leaves;
} walk;

static void walk_tree(const walk *w, size_t tree, size_t first_row, size_t rows) {
    const forest_model *model = w->model;
    const forest_node *nodes =
        (const forest_node *)model->nodes.data + ((const size_t *)model->roots.data)[tree];
    const float *features = matrix_row(w->features, first_row);
    uint32_t places[ROWS_ABREAST] = {0};
    for (uint32_t moved = 1; moved != 0;) {
        moved = 0;
        for (size_t row = 0; row < rows; row++) {
            const forest_node *node = &nodes[places[row]];
            float value = features[row * model->features + node->feature];
            uint32_t next = node->children[goes_right(model, node, value)];
            moved |= next ^ places[row];
            places[row] = next;
        }
    }
    for (size_t row = 0; row < rows; row++) {
        w->leaves[(first_row + row) * model->trees + tree] = places[row];
    }
}

static void walk_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const walk *w = context;
    size_t row_steps = divide_up(w->features->rows, ROWS_A_STEP);
    size_t first_row = index % row_steps * ROWS_A_STEP;
    size_t end_row = min_size(first_row + ROWS_A_STEP, w->features->rows);
    size_t first_tree = index / row_steps * TREES_A_STEP;
    size_t end_tree = min_size(first_tree + TREES_A_STEP, w->model->trees);
    for (size_t tree = first_tree; tree < end_tree; tree++) {
        for (size_t row = first_row; row < end_row; row += ROWS_ABREAST) {
            walk_tree(w, tree, row, min_size(ROWS_ABREAST, end_row - row));
        }
    }
}

status forest_model_apply(task *t, const forest_model *model, const matrix *features,
                          uint32_t *leaves) {
    enum { ROWS_A_SLICE = 32 * ROWS_A_STEP };
    for (size_t first = 0; first < features->rows; first += ROWS_A_SLICE) {
        TRY(task_check(t));
        matrix slice = *features;
        slice.data = matrix_row(features, first);
        slice.rows = min_size(ROWS_A_SLICE, features->rows - first);
        walk w = {model, &slice, leaves + first * model->trees};
        size_t steps = divide_up(slice.rows, ROWS_A_STEP) * divide_up(model->trees, TREES_A_STEP);
        parallel_for(t, steps, walk_step, &w);
    }
    return STATUS_OK;
}
