/* What the reader of each library's files shares: how trees get into a model. */
#pragma once

#include "core/forest/model.h"

/* A node as a file has it. Places are the reader's own, with the root at zero. */
typedef struct {
    bool is_leaf;
    uint32_t leaf_number;
    uint32_t children[2]; /* left, right */
    forest_node split;    /* all but `left` */
} file_node;

typedef status node_reader(task *t, const void *tree, uint32_t place, file_node *out);

/* Reads only the nodes that a row can reach, of `count`: pruning leaves dead ones behind, with
 * nonsense in their fields. Refuses a node that is reached twice. */
status forest_add_tree(task *t, forest_model *model, size_t count, node_reader *read,
                       const void *tree);
/* *out is for a node's `categories`. */
status forest_add_categories(task *t, forest_model *model, const uint32_t *codes, uint32_t count,
                             size_t *out);
/* Refuses anything but a whole number below `end`. */
status forest_read_index(task *t, double value, const char *what, size_t end, uint32_t *out);

/* Each sets the model's `features`, and adds the first model->trees of the file's *trees, with the
 * schema. When that is none, they only measure the file. */
status xgboost_read(task *t, span text, forest_model *model, size_t *trees);
status lightgbm_read(task *t, span text, forest_model *model, size_t *trees);
