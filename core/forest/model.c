/* Walks rows down trees. */
#include "core/forest/model.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/json/number.h"

/* Rows walk a tree side by side, so that one's wait for a node hides behind the others'. */
enum { ROWS_ABREAST = 16, ROWS_A_STEP = 128, TREES_A_STEP = 256 };

void forest_model_destroy(forest_model *model) {
    buffer_free(&model->roots);
    buffer_free(&model->nodes);
    buffer_free(&model->leaf_numbers);
    buffer_free(&model->categories);
    schema_free(&model->schema);
    memory_free(model);
}

size_t forest_model_bytes(const forest_model *model) {
    return model->roots.capacity + model->nodes.capacity + model->leaf_numbers.capacity +
           model->categories.capacity + schema_bytes(&model->schema);
}

static bool is_listed(const forest_model *model, const forest_node *node, double value) {
    if (value < model->least_code || value > INT32_MAX) {
        return false;
    }
    const uint32_t *list = (const uint32_t *)model->categories.data + node->categories;
    uint32_t code = (uint32_t)value;
    size_t low = 1;
    for (size_t high = (size_t)list[0] + 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (list[middle] < code) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low <= list[0] && list[low] == code;
}

ALWAYS_INLINE bool goes_right(const forest_model *model, const forest_node *node, double value) {
    bool missing = isnan(value);
    if ((node->flags & (NODE_CATEGORICAL | NODE_ZERO_IS_MISSING)) && !missing) {
        if (node->flags & NODE_CATEGORICAL) {
            return is_listed(model, node, value);
        }
        if (fabs(value) <= FOREST_ZERO) {
            return node->flags & NODE_MISSING_GOES_RIGHT;
        }
    }
    return (value >= node->threshold) | (missing & node->flags);
}

ALWAYS_INLINE double cell_at(const void *cells, number_kind kind, size_t at) {
    return kind == NUMBERS_FLOAT_OR_GAP ? ((const float *)cells)[at] : ((const double *)cells)[at];
}

typedef struct {
    const forest_model *model;
    const matrix *features;
    uint32_t *leaves;
} walk;

ALWAYS_INLINE void walk_tree(const walk *w, number_kind kind, size_t tree, size_t first_row,
                             size_t rows) {
    const forest_model *model = w->model;
    size_t root = ((const size_t *)model->roots.data)[tree];
    const forest_node *nodes = (const forest_node *)model->nodes.data + root;
    const void *cells = matrix_row(w->features, first_row);
    uint32_t places[ROWS_ABREAST] = {0};
    for (uint32_t moved = 1; moved != 0;) {
        moved = 0;
        for (size_t row = 0; row < rows; row++) {
            const forest_node *node = &nodes[places[row]];
            double value = cell_at(cells, kind, row * model->features + node->feature);
            uint32_t next = node->left + goes_right(model, node, value);
            moved |= next ^ places[row];
            places[row] = next;
        }
    }
    const uint32_t *numbers = (const uint32_t *)model->leaf_numbers.data + root;
    for (size_t row = 0; row < rows; row++) {
        w->leaves[(first_row + row) * model->trees + tree] = numbers[places[row]];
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
            size_t rows = min_size(ROWS_ABREAST, end_row - row);
            if (w->features->kind == NUMBERS_FLOAT_OR_GAP) {
                walk_tree(w, NUMBERS_FLOAT_OR_GAP, tree, row, rows);
            } else {
                walk_tree(w, NUMBERS_DOUBLE_OR_GAP, tree, row, rows);
            }
        }
    }
}

/* The value may have been rounded to a float on its way here. */
static void mark_missing(double missing, matrix *features) {
    double rounded = (float)missing;
    for (size_t at = 0; at < features->rows * features->columns; at++) {
        double value = cell_at(features->data, features->kind, at);
        if (value == missing || value == rounded) {
            number_store(NAN, features->kind,
                         (char *)features->data + at * number_bytes(features->kind));
        }
    }
}

status forest_model_apply(task *t, const forest_model *model, matrix *features, uint32_t *leaves) {
    enum { ROWS_A_SLICE = 32 * ROWS_A_STEP };
    for (size_t first = 0; first < features->rows; first += ROWS_A_SLICE) {
        TRY(task_check(t));
        matrix slice = *features;
        slice.data = matrix_row(features, first);
        slice.rows = min_size(ROWS_A_SLICE, features->rows - first);
        if (!isnan(model->missing)) {
            mark_missing(model->missing, &slice);
        }
        walk w = {model, &slice, leaves + first * model->trees};
        size_t steps = divide_up(slice.rows, ROWS_A_STEP) * divide_up(model->trees, TREES_A_STEP);
        parallel_for(t, steps, walk_step, &w);
    }
    return STATUS_OK;
}
