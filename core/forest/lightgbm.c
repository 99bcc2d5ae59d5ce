/* Reads the text that LightGBM's save_model() writes: lines of `key=value`, for the model and then
 * for each tree, and after the trees a tail with the parameters and pandas' categories. */
#include <math.h>

#include "core/forest/builder.h"
#include "core/forest/lightgbm_schema.h"
#include "core/json/number.h"
#include "core/json/text.h"

/* The bits of a node's decision_type. Above these two is what counts as missing. */
enum { IS_CATEGORICAL = 1, DEFAULT_IS_LEFT = 2, MISSING_SHIFT = 2, DECISION_TYPES = 12 };
enum { MISSING_NONE, MISSING_ZERO, MISSING_NAN };

static span take_line(span *rest) {
    span line = lightgbm_take_word(rest, '\n');
    while (line.size > 0 && (line.data[line.size - 1] == '\r' || line.data[line.size - 1] == ' ')) {
        line.size--;
    }
    return line;
}

/* What follows `start` on the first line that begins with it. */
static bool find_line(span part, const char *start, span *out) {
    while (part.size > 0) {
        span line = take_line(&part);
        if (span_starts_with(line, start)) {
            *out = span_after(line, strlen(start));
            return true;
        }
    }
    *out = span_of("");
    return false;
}

/* Files from before 2.1 go straight on to the importances. */
static bool begins_tail(span text) {
    return span_starts_with(text, "end of trees") || span_starts_with(text, "feature importances:");
}

/* Consumes a line, and all others before the next tree or the tail. */
static span take_part(span *rest) {
    span part = *rest;
    do {
        take_line(rest);
    } while (rest->size > 0 && !span_starts_with(*rest, "Tree=") && !begins_tail(*rest));
    return (span){part.data, part.size - rest->size};
}

static status read_count(task *t, span part, const char *key, size_t least, size_t most,
                         size_t *out) {
    span text;
    uint64_t value = 0;
    find_line(part, key, &text);
    if (!number_read_u64(text, &value) || value < least || value > most) {
        return fail(t, STATUS_INVALID, "%s expected %zu to %zu, got `%s`", key, least, most,
                    excerpt_of(text).text);
    }
    *out = value;
    return STATUS_OK;
}

static status read_numbers(task *t, span part, const char *key, size_t count, const double **out) {
    span rest;
    double *values = NULL;
    find_line(part, key, &rest);
    TRY(TASK_RESERVE(t, values, min_size(count, rest.size)));
    size_t found = 0;
    for (; rest.size > 0 && found < count; found++) {
        span word = lightgbm_take_word(&rest, ' ');
        const char *end = word.data + word.size;
        if (number_read(word.data, end, '.', NUMBERS_DOUBLE_OR_GAP, &values[found]) != end ||
            isnan(values[found])) {
            return fail(t, STATUS_INVALID, "%s expected numbers, got `%s`", key,
                        excerpt_of(word).text);
        }
    }
    *out = values;
    return found == count && rest.size == 0
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "%s expected %zu values, got %s", key, count,
                      found < count ? "fewer" : "more");
}

/* Its places are the splits, and then the leaves. */
typedef struct {
    size_t model_features, splits, sets;
    const double *features, *thresholds, *decisions, *children[2];
    size_t *lists; /* by set of categories */
} tree_arrays;

static status add_set(task *t, const double *words, size_t count, forest_model *model,
                      size_t *out) {
    uint32_t *codes = NULL;
    uint32_t found = 0;
    task_mark mark = task_take_mark(t);
    TRY(TASK_RESERVE(t, codes, count * 32));
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        TRY(forest_read_index(t, words[i], "word of cat_threshold", 1ULL << 32, &bits));
        for (; bits != 0; bits &= bits - 1) {
            codes[found++] = (uint32_t)(i * 32) + (uint32_t)__builtin_ctz(bits);
        }
    }
    TRY(forest_add_categories(t, model, codes, found, out));
    task_rewind(t, mark);
    return STATUS_OK;
}

/* Each set is a bitmap, in the words between two boundaries. */
static status read_sets(task *t, span part, forest_model *model, tree_arrays *a) {
    enum { MOST_WORDS = 1 << 26 };
    const double *boundaries = NULL;
    const double *words = NULL;
    uint32_t total = 0;
    TRY(read_numbers(t, part, "cat_boundaries=", a->sets + 1, &boundaries));
    TRY(forest_read_index(t, boundaries[a->sets], "last boundary", MOST_WORDS, &total));
    TRY(read_numbers(t, part, "cat_threshold=", total, &words));
    TRY(TASK_RESERVE(t, a->lists, a->sets));
    for (size_t set = a->sets, end = total; set-- > 0;) {
        uint32_t start = 0;
        TRY(forest_read_index(t, boundaries[set], "boundary", end + 1, &start));
        TRY(add_set(t, words + start, end - start, model, &a->lists[set]));
        end = start;
    }
    return STATUS_OK;
}

/* LightGBM sends a value right if it is above the threshold, once tiny values have become zero. */
static double least_to_go_right(double threshold) {
    if (fabs(threshold) <= FOREST_ZERO) {
        return threshold < 0 ? -FOREST_ZERO : nextafter(FOREST_ZERO, 1);
    }
    return threshold == INFINITY ? NAN : nextafter(threshold, INFINITY);
}

static status read_node(task *t, const void *tree, uint32_t place, file_node *out) {
    const tree_arrays *a = tree;
    if (place >= a->splits) {
        *out = (file_node){.is_leaf = true, .leaf_number = place - (uint32_t)a->splits};
        return STATUS_OK;
    }
    uint32_t feature = 0;
    uint32_t decision = 0;
    TRY(forest_read_index(t, a->features[place], "feature", a->model_features, &feature));
    TRY(forest_read_index(t, a->decisions[place], "decision type", DECISION_TYPES, &decision));
    out->split.feature = feature;
    for (size_t side = 0; side < 2; side++) {
        /* A set of categories goes left there, and right here. */
        uint32_t *child = &out->children[side ^ (decision & IS_CATEGORICAL)];
        double given = a->children[side][place];
        TRY(given < 0 ? forest_read_index(t, -given - 1, "leaf", a->splits + 1, child)
                      : forest_read_index(t, given, "child", a->splits, child));
        *child += given < 0 ? (uint32_t)a->splits : 0;
    }
    if (decision & IS_CATEGORICAL) {
        uint32_t set = 0;
        TRY(forest_read_index(t, a->thresholds[place], "set of categories", a->sets, &set));
        out->split.flags = NODE_CATEGORICAL;
        out->split.categories = a->lists[set];
        return STATUS_OK;
    }
    /* Where nothing counts as missing, NaN is taken for zero. */
    uint32_t missing = decision >> MISSING_SHIFT;
    bool is_right =
        missing == MISSING_NONE ? a->thresholds[place] < 0 : !(decision & DEFAULT_IS_LEFT);
    out->split.threshold = least_to_go_right(a->thresholds[place]);
    out->split.flags = (is_right ? NODE_MISSING_GOES_RIGHT : 0) |
                       (missing == MISSING_ZERO ? NODE_ZERO_IS_MISSING : 0);
    return STATUS_OK;
}

static status read_tree(task *t, span part, forest_model *model) {
    tree_arrays a = {.model_features = model->features};
    size_t leaves = 0;
    TRY(read_count(t, part, "num_leaves=", 1, INT32_MAX, &leaves));
    a.splits = leaves - 1;
    if (a.splits > 0) {
        TRY(read_count(t, part, "num_cat=", 0, a.splits, &a.sets));
        TRY(read_numbers(t, part, "split_feature=", a.splits, &a.features));
        TRY(read_numbers(t, part, "threshold=", a.splits, &a.thresholds));
        TRY(read_numbers(t, part, "decision_type=", a.splits, &a.decisions));
        TRY(read_numbers(t, part, "left_child=", a.splits, &a.children[0]));
        TRY(read_numbers(t, part, "right_child=", a.splits, &a.children[1]));
        TRY(a.sets > 0 ? read_sets(t, part, model, &a) : STATUS_OK);
    }
    return forest_add_tree(t, model, a.splits + leaves, read_node, &a);
}

static status read_tail(task *t, span tail, lightgbm_columns *columns) {
    span line;
    if (tail.size == 0 ||
        (find_line(tail, "parameters:", &line) && !find_line(tail, "end of parameters", &line))) {
        return fail(t, STATUS_INVALID, "the file is cut short: expected the line `end of %s`",
                    tail.size == 0 ? "trees" : "parameters");
    }
    find_line(tail, "[categorical_feature: ", &line);
    columns->categorical_feature = lightgbm_take_word(&line, ']');
    find_line(tail, "pandas_categorical:", &columns->pandas_categorical);
    return STATUS_OK;
}

status lightgbm_read(task *t, span text, forest_model *model, size_t *trees) {
    span head = take_part(&text);
    lightgbm_columns columns;
    TRY(read_count(t, head, "max_feature_idx=", 0, FOREST_MOST_FEATURES - 1, &model->features));
    find_line(head, "feature_names=", &columns.feature_names);
    find_line(head, "feature_infos=", &columns.feature_infos);
    model->features++;
    model->cells = NUMBERS_DOUBLE_OR_GAP;
    model->least_code = nextafter(-1, 0);
    for (*trees = 0; span_starts_with(text, "Tree="); ++*trees) {
        span part = take_part(&text);
        task_mark mark = task_take_mark(t);
        status read = *trees < model->trees ? read_tree(t, part, model) : STATUS_OK;
        if (read != STATUS_OK) {
            return fail_within(t, read, "tree %zu", *trees);
        }
        task_rewind(t, mark);
    }
    TRY(read_tail(t, text, &columns));
    return model->trees > 0 ? lightgbm_read_schema(t, &columns, model->features, &model->schema)
                            : STATUS_OK;
}
