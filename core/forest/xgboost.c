/* Reads the JSON that XGBoost's save_model() writes. */
#include <math.h>

#include "core/forest/builder.h"
#include "core/forest/xgboost_schema.h"

typedef struct {
    const json *first_tree, *names, *cats;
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

static status find_learner(task *t, span text, const json **out) {
    static const struct {
        const char *key, *description;
    } others[] = {{"tree_info", "the JSON of LightGBM's dump_model()"},
                  {"Config", "a serialised XGBoost booster"},
                  {"nodeid", "a tree from XGBoost's dump_model()"},
                  {"oblivious_trees", "a CatBoost model, of which only the leaves can be sent"}};
    const json *root = NULL;
    TRY(json_parse(t, text, &root));
    *out = json_get(root, "learner");
    const char *found = "JSON without the member `learner`";
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        found = json_get(root, others[i].key) ? others[i].description : found;
    }
    return *out ? STATUS_OK
                : fail(t, STATUS_INVALID,
                       "expected the file that XGBoost's or LightGBM's save_model() writes, got %s",
                       found);
}

static status read_outline(task *t, span text, outline *out) {
    const json *node = NULL;
    const json *parameters = NULL;
    TRY(find_learner(t, text, &node));
    out->names = json_get(node, "feature_names");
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
    out->cats = json_get(node, "cats");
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

/* The file's arrays for one tree. A leaf's number is its place in them. */
typedef struct {
    size_t model_features, count;
    const double *left, *right, *features, *default_left;
    const double *types; /* NULL in files from before categorical splits */
    const float *conditions;
    size_t *lists; /* by node: one more than the index of its categories; else zero */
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
        TRY(forest_add_categories(t, model, (const uint32_t *)all.data + start, size,
                                  &a->lists[node]));
        a->lists[node]++;
    }
    return STATUS_OK;
}

static status read_arrays(task *t, const json *tree, forest_model *model, tree_arrays *a) {
    TRY(json_expect(t, tree, "a tree", JSON_OBJECT));
    matrix row;
    TRY(read_array(t, tree, "left_children", NUMBERS_DOUBLE, SIZE_MAX, &row));
    *a = (tree_arrays){model->features, row.columns, .left = row.data};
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

static status read_node(task *t, const void *tree, uint32_t place, file_node *out) {
    const tree_arrays *a = tree;
    if (a->left[place] == -1) {
        *out = (file_node){.is_leaf = true, .leaf_number = place};
        return STATUS_OK;
    }
    uint32_t feature = 0;
    uint32_t categorical = 0;
    TRY(forest_read_index(t, a->left[place], "left child", a->count, &out->children[0]));
    TRY(forest_read_index(t, a->right[place], "right child", a->count, &out->children[1]));
    TRY(forest_read_index(t, a->features[place], "feature", a->model_features, &feature));
    TRY(forest_read_index(t, a->types ? a->types[place] : 0, "split type", 2, &categorical));
    forest_node *node = &out->split;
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
    return forest_add_tree(t, model, a.count, read_node, &a);
}

status xgboost_read(task *t, span text, forest_model *model, size_t *trees) {
    outline file;
    TRY(read_outline(t, text, &file));
    *trees = file.trees;
    model->features = file.features;
    model->cells = NUMBERS_FLOAT_OR_GAP;
    const json *tree = file.first_tree;
    for (size_t i = 0; i < min_size(model->trees, file.trees); i++, tree = json_next(tree)) {
        task_mark mark = task_take_mark(t);
        status read = read_tree(t, tree, model);
        if (read != STATUS_OK) {
            return fail_within(t, read, "tree %zu", i);
        }
        task_rewind(t, mark);
    }
    return model->trees > 0
               ? xgboost_read_schema(t, file.names, file.cats, file.features, &model->schema)
               : STATUS_OK;
}
