#include "core/forest/builder.h"

#include <math.h>
#include <stdlib.h>

status forest_read_index(task *t, double value, const char *what, size_t end, uint32_t *out) {
    if (!(value >= 0 && value < (double)end && value == floor(value))) {
        return fail(t, STATUS_INVALID, "expected a %s from 0 to %.0f, got %.15g", what,
                    (double)end - 1, value);
    }
    *out = (uint32_t)value;
    return STATUS_OK;
}

static int compare_codes(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

status forest_add_categories(task *t, forest_model *model, const uint32_t *codes, uint32_t count,
                             size_t *out) {
    *out = model->categories.size / sizeof count;
    buffer_append(&model->categories, &count, sizeof count);
    buffer_append(&model->categories, codes, count * sizeof *codes);
    TRY(buffer_status(t, &model->categories));
    qsort((uint32_t *)model->categories.data + *out + 1, count, sizeof *codes, compare_codes);
    return STATUS_OK;
}

status forest_add_tree(task *t, forest_model *model, size_t count, node_reader *read,
                       const void *tree) {
    uint32_t *reached = NULL; /* a queue of places, in the order that the nodes are kept */
    bool *seen = NULL;
    TRY(TASK_NEW(t, reached, count));
    TRY(TASK_NEW(t, seen, count));
    size_t root = model->nodes.size / sizeof(forest_node);
    buffer_append(&model->roots, &root, sizeof root);
    seen[0] = true;
    for (uint32_t next = 0, end = 1; next < end; next++) {
        file_node node = {0};
        status outcome = read(t, tree, reached[next], &node);
        if (outcome != STATUS_OK) {
            return fail_within(t, outcome, "node %u", reached[next]);
        }
        node.split.left = end;
        for (size_t side = 0; side < 2 && !node.is_leaf; side++) {
            uint32_t child = node.children[side];
            if (seen[child]) {
                return fail(t, STATUS_INVALID,
                            "node %u: its child %u is reached twice: a cycle, or a shared node",
                            reached[next], child);
            }
            seen[child] = true;
            reached[end++] = child;
        }
        forest_node leaf = {.left = next, .threshold = NAN};
        buffer_append(&model->nodes, node.is_leaf ? &leaf : &node.split, sizeof leaf);
        buffer_append(&model->leaf_numbers, &node.leaf_number, sizeof node.leaf_number);
    }
    TRY(buffer_status(t, &model->roots));
    TRY(buffer_status(t, &model->nodes));
    return buffer_status(t, &model->leaf_numbers);
}
