/* Reads the JSON that XGBoost's save_model() writes. Only nodes that a row can reach are checked
 * and kept: pruning leaves dead ones behind, with nonsense in their fields. */
#include <math.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/forest/model.h"
#include "core/json/json.h"
#include "core/json/text.h"

typedef struct {
    const json *first_tree;
    size_t trees, features;
} outline;

static status get_object(task *t, const json *parent, const char *key, const json **out) {
    *out = json_get(parent, key);
    return json_expect(t, *out, key, JSON_OBJECT);
}

/* XGBoost writes its parameters as strings. */
static status read_parameter(task *t, const json *parameters, const char *key, size_t *out) {
    const json *node = json_get(parameters, key);
    const json *number = node;
    bool is_string = node && json_type_of(node) == JSON_STRING;
    status parsed = is_string ? json_parse(t, json_text(node), &number) : STATUS_OK;
    if (parsed == STATUS_NO_MEMORY) {
        return parsed;
    }
    uint64_t value = 0;
    TRY(json_as_u64(t, parsed == STATUS_OK ? number : node, key, &value));
    *out = value;
    return STATUS_OK;
}

static status parse_model(task *t, span text, const json **out) {
    /* In UBJSON, the brace is followed by the type of the first key's length. */
    bool is_ubjson = text.size > 1 && text.data[0] == '{' && text.data[1] != '\0' &&
                     strchr("LlIiU", text.data[1]);
    if (is_ubjson || span_starts_with(text, "binf")) {
        return fail(t, STATUS_INVALID,
                    "expected JSON, got XGBoost's binary format (UBJSON: a .ubj or .model file); "
                    "save the model under a name that ends in .json");
    }
    TRY(json_parse(t, text, out));
    return json_expect(t, *out, "the file that XGBoost's save_model() writes", JSON_OBJECT);
}

static status read_outline(task *t, span text, outline *out) {
    const json *node = NULL;
    const json *parameters = NULL;
    TRY(parse_model(t, text, &node));
    TRY(get_object(t, node, "learner", &node));
    TRY(get_object(t, node, "learner_model_param", &parameters));
    TRY(read_parameter(t, parameters, "num_feature", &out->features));
    if (out->features == 0 || out->features > FOREST_MOST_FEATURES) {
        return fail(t, STATUS_INVALID, "num_feature: expected 1 to %d, got %zu",
                    FOREST_MOST_FEATURES, out->features);
    }
    enum { GBTREE, DART };
    int booster = GBTREE;
    TRY(get_object(t, node, "gradient_booster", &node));
    TRY(json_option_choice(t, node, "name", "gbtree dart", &booster));
    if (booster == DART) {
        TRY(get_object(t, node, "gbtree", &node));
    }
    TRY(get_object(t, node, "model", &node));
    const json *trees = json_get(node, "trees");
    TRY(json_expect(t, trees, "trees", JSON_ARRAY));
    TRY(get_object(t, node, "gbtree_model_param", &parameters));
    TRY(read_parameter(t, parameters, "num_trees", &out->trees));
    if (out->trees != json_count(trees)) {
        return fail(t, STATUS_INVALID, "trees: expected %zu, as num_trees says, got %zu",
                    out->trees, json_count(trees));
    }
    return json_children(t, trees, &out->first_tree);
}

/* The file's arrays for one tree. */
typedef struct {
    size_t count;
    const double *left, *right, *features, *default_left;
    const double *types; /* NULL in files from before categorical splits */
    const float *conditions;
    uint32_t *lists; /* by node: one more than the index of its categories; else zero */
} tree_arrays;

/* `count` is SIZE_MAX where any will do. */
static status read_array(task *t, const json *tree, const char *key, number_kind kind, size_t count,
                         matrix *out) {
    TRY(json_as_row(t, json_get(tree, key), key, kind, out));
    if (count != SIZE_MAX && out->columns != count) {
        return fail(t, STATUS_INVALID, "%s: expected %zu values, got %zu", key, count,
                    out->columns);
    }
    return STATUS_OK;
}

static status read_doubles(task *t, const json *tree, const char *key, size_t count,
                           const double **out) {
    matrix row;
    TRY(read_array(t, tree, key, NUMBERS_DOUBLE, count, &row));
    *out = row.data;
    return STATUS_OK;
}

/* Before version 1.6 these were booleans. */
static status read_default_left(task *t, const json *tree, tree_arrays *a) {
    const json *list = json_get(tree, "default_left");
    status as_numbers = read_doubles(t, tree, "default_left", a->count, &a->default_left);
    if (as_numbers != STATUS_INVALID || !list || json_type_of(list) != JSON_ARRAY ||
        json_count(list) != a->count) {
        return as_numbers;
    }
    const json *first = NULL;
    double *next = NULL;
    TRY(json_children(t, list, &first));
    TRY(TASK_RESERVE(t, next, a->count));
    a->default_left = next;
    JSON_EACH (item, first) {
        bool left = false;
        TRY(json_as_bool(t, item, "default_left", &left));
        *next++ = left;
    }
    return STATUS_OK;
}

static int compare_categories(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static status add_list(task *t, forest_model *model, const uint32_t *categories, uint32_t count) {
    buffer_append(&model->categories, &count, sizeof count);
    size_t start = model->categories.size;
    buffer_append(&model->categories, categories, count * sizeof *categories);
    TRY(buffer_status(t, &model->categories));
    if (model->categories.size / sizeof count >= UINT32_MAX) {
        return fail(t, STATUS_TOO_LARGE, "categories: expected fewer than %u in all", UINT32_MAX);
    }
    qsort(model->categories.data + start, count, sizeof *categories, compare_categories);
    return STATUS_OK;
}

static status read_categories(task *t, const json *tree, forest_model *model, tree_arrays *a) {
    TRY(TASK_NEW(t, a->lists, a->count));
    if (!json_get(tree, "categories_nodes")) {
        return STATUS_OK;
    }
    matrix all, nodes, starts, sizes;
    TRY(read_array(t, tree, "categories", NUMBERS_LEAF, SIZE_MAX, &all));
    TRY(read_array(t, tree, "categories_nodes", NUMBERS_LEAF, SIZE_MAX, &nodes));
    TRY(read_array(t, tree, "categories_segments", NUMBERS_LEAF, nodes.columns, &starts));
    TRY(read_array(t, tree, "categories_sizes", NUMBERS_LEAF, nodes.columns, &sizes));
    size_t used = 0;
    for (size_t i = 0; i < nodes.columns; i++) {
        size_t node = ((const uint32_t *)nodes.data)[i];
        size_t start = ((const uint32_t *)starts.data)[i];
        uint32_t size = ((const uint32_t *)sizes.data)[i];
        if (node >= a->count) {
            return fail(t, STATUS_INVALID, "categories_nodes: expected a node below %zu, got %zu",
                        a->count, node);
        }
        if (start < used || start + size > all.columns) {
            return fail(
                t, STATUS_INVALID,
                "node %zu: expected its categories within places %zu to %zu, got %zu to %zu", node,
                used, all.columns, start, start + size);
        }
        used = start + size;
        a->lists[node] = (uint32_t)(model->categories.size / sizeof size + 1);
        TRY(add_list(t, model, (const uint32_t *)all.data + start, size));
    }
    return STATUS_OK;
}

static status read_arrays(task *t, const json *tree, forest_model *model, tree_arrays *a) {
    TRY(json_expect(t, tree, "a tree", JSON_OBJECT));
    matrix row;
    TRY(read_array(t, tree, "left_children", NUMBERS_DOUBLE, SIZE_MAX, &row));
    *a = (tree_arrays){.count = row.columns, .left = row.data};
    if (a->count == 0 || a->count > INT32_MAX) {
        return fail(t, STATUS_INVALID, "expected 1 to %d nodes, got %zu", INT32_MAX, a->count);
    }
    TRY(read_doubles(t, tree, "right_children", a->count, &a->right));
    TRY(read_doubles(t, tree, "split_indices", a->count, &a->features));
    TRY(read_default_left(t, tree, a));
    TRY(read_array(t, tree, "split_conditions", NUMBERS_FLOAT_OR_GAP, a->count, &row));
    a->conditions = row.data;
    if (json_get(tree, "split_type")) {
        TRY(read_doubles(t, tree, "split_type", a->count, &a->types));
    }
    return read_categories(t, tree, model, a);
}

static status as_index(task *t, double value, const char *what, size_t end, uint32_t *out) {
    if (value < 0 || value >= (double)end || value != floor(value)) {
        return fail(t, STATUS_INVALID, "expected a %s from 0 to %zu, got %.15g", what, end - 1,
                    value);
    }
    *out = (uint32_t)value;
    return STATUS_OK;
}

static status read_split(task *t, const tree_arrays *a, size_t place, size_t features,
                         forest_node *node) {
    uint32_t feature = 0;
    uint32_t categorical = 0;
    TRY(as_index(t, a->left[place], "left child", a->count, &node->children[0]));
    TRY(as_index(t, a->right[place], "right child", a->count, &node->children[1]));
    TRY(as_index(t, a->features[place], "feature", features, &feature));
    TRY(as_index(t, a->types ? a->types[place] : 0, "split type", 2, &categorical));
    node->feature = feature;
    node->flags = (a->default_left[place] == 0 ? NODE_MISSING_GOES_RIGHT : 0) |
                  (categorical ? NODE_CATEGORICAL : 0);
    if (categorical) {
        node->categories = a->lists[place] - 1;
        return a->lists[place] ? STATUS_OK
                               : fail(t, STATUS_INVALID, "a categorical split has no categories");
    }
    node->threshold = a->conditions[place];
    return isnan(node->threshold) ? fail(t, STATUS_INVALID, "expected a threshold, got NaN")
                                  : STATUS_OK;
}

static status read_tree(task *t, const json *tree, forest_model *model) {
    tree_arrays a;
    TRY(read_arrays(t, tree, model, &a));
    forest_node *nodes = NULL;
    uint32_t *reached = NULL; /* a queue that begins with the root */
    bool *seen = NULL;
    TRY(TASK_NEW(t, nodes, a.count));
    TRY(TASK_NEW(t, reached, a.count));
    TRY(TASK_NEW(t, seen, a.count));
    seen[0] = true;
    for (size_t next = 0, end = 1; next < end; next++) {
        uint32_t place = reached[next];
        if (a.left[place] == -1) {
            nodes[place] = (forest_node){.children = {place, place}};
            continue;
        }
        status read = read_split(t, &a, place, model->features, &nodes[place]);
        if (read != STATUS_OK) {
            return fail_within(t, read, "node %u", place);
        }
        for (size_t side = 0; side < 2; side++) {
            uint32_t child = nodes[place].children[side];
            if (seen[child]) {
                return fail(t, STATUS_INVALID,
                            "node %u: its child %u is reached twice: a cycle, or a shared node",
                            place, child);
            }
            seen[child] = true;
            reached[end++] = child;
        }
    }
    size_t root = model->nodes.size / sizeof *nodes;
    buffer_append(&model->roots, &root, sizeof root);
    buffer_append(&model->nodes, nodes, a.count * sizeof *nodes);
    TRY(buffer_status(t, &model->roots));
    return buffer_status(t, &model->nodes);
}

static status read_model(task *t, span text, forest_model *model) {
    outline file;
    TRY(read_outline(t, text, &file));
    if (file.trees < model->trees) {
        return fail(t, STATUS_INVALID, "expected %zu trees, got %zu", model->trees, file.trees);
    }
    model->features = file.features;
    const json *tree = file.first_tree;
    for (size_t i = 0; i < model->trees; i++, tree = json_next(tree)) {
        task_mark mark = task_take_mark(t);
        status read = read_tree(t, tree, model);
        if (read != STATUS_OK) {
            return fail_within(t, read, "tree %zu", i);
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status xgboost_read(task *t, span text, size_t trees, forest_model **out) {
    forest_model *model = memory_allocate_zeroed(1, sizeof *model);
    if (!model) {
        return fail_memory(t);
    }
    model->trees = trees;
    task_mark mark = task_take_mark(t);
    status outcome = read_model(t, text, model);
    task_rewind(t, mark);
    if (outcome != STATUS_OK) {
        forest_model_destroy(model);
        return fail_within(t, outcome, "model");
    }
    *out = model;
    return STATUS_OK;
}

status xgboost_read_size(task *t, span text, size_t *trees, size_t *features) {
    outline file = {0};
    task_mark mark = task_take_mark(t);
    status outcome = read_outline(t, text, &file);
    task_rewind(t, mark);
    *trees = file.trees;
    *features = file.features;
    return outcome == STATUS_OK ? STATUS_OK : fail_within(t, outcome, "model");
}
