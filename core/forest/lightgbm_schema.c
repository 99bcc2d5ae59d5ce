/* The file has a list for each of the frame's category columns, in order, but does not say which
 * columns those were. An ordered one is a plain number to LightGBM, and a column of integers can be
 * categorical without a list. So the lists are aligned with the features by the values that each
 * feature had in training. */
#include "core/forest/lightgbm_schema.h"

#include <math.h>

#include "core/json/json.h"
#include "core/json/number.h"
#include "core/json/text.h"

enum { MOST_ALIGNMENT_CELLS = 1 << 24, NO_FIT = -1 };

/* What feature_infos says: `[least:most]`, codes such as `-1:0:2:1`, or `none` if it is unused. */
typedef struct {
    bool is_categorical;
    double least, most;
} feature_range;

static feature_range read_range(span info) {
    feature_range range = {.is_categorical = !span_starts_with(info, "[")};
    if (span_equals(info, span_of("none"))) {
        return (feature_range){0};
    }
    for (info = span_after(info, !range.is_categorical); info.size > 0;) {
        span word = lightgbm_take_word(&info, ':');
        double value = INFINITY;
        number_read(word.data, word.data + word.size, '.', NUMBERS_DOUBLE, &value);
        range.most = fmax(range.most, value == floor(value) ? value : INFINITY);
        range.least = range.is_categorical ? 0 : fmin(range.least, value);
    }
    return range;
}

static status read_ranges(task *t, const lightgbm_columns *file, size_t features,
                          feature_range **out) {
    TRY(TASK_RESERVE(t, *out, features));
    span rest = file->feature_infos;
    for (size_t feature = 0; feature < features; feature++) {
        if (rest.size == 0) {
            return fail(t, STATUS_INVALID, "feature_infos: expected %zu, got %zu", features,
                        feature);
        }
        (*out)[feature] = read_range(lightgbm_take_word(&rest, ' '));
    }
    for (rest = file->categorical_feature; rest.size > 0;) {
        uint64_t feature = 0;
        if (number_read_u64(lightgbm_take_word(&rest, ','), &feature) && feature < features) {
            (*out)[feature].is_categorical = true;
        }
    }
    return STATUS_OK;
}

/* How likely it is that a feature's values were the codes of a list of this length. */
static int fit(const feature_range *range, size_t length) {
    if (range->least < 0 || range->most >= (double)max_size(length, 1)) {
        return NO_FIT;
    }
    return range->is_categorical ? 4 : range->most + 1 == (double)length ? 2 : 1;
}

/* A cell is a point on the way through the features, with so many of them given a list and so many
 * passed over. It holds the best total of fits before that point, or after it. */
typedef struct {
    const feature_range *ranges;
    const size_t *lengths;
    size_t lists, spare;
    int *before, *after;
} alignment;

static size_t cell_of(const alignment *a, size_t given, size_t passed) {
    return given * (a->spare + 1) + passed;
}

static int add_fit(const alignment *a, size_t list, size_t passed, int total) {
    int gain = fit(&a->ranges[list + passed], a->lengths[list]);
    return total == NO_FIT || gain == NO_FIT ? NO_FIT : total + gain;
}

static int better(int a, int b) {
    return a > b ? a : b;
}

static void fill_totals(const alignment *a) {
    for (size_t given = 0; given <= a->lists; given++) {
        for (size_t passed = 0; passed <= a->spare; passed++) {
            int total = passed > 0 ? a->before[cell_of(a, given, passed - 1)] : given ? NO_FIT : 0;
            if (given > 0) {
                int earlier = a->before[cell_of(a, given - 1, passed)];
                total = better(total, add_fit(a, given - 1, passed, earlier));
            }
            a->before[cell_of(a, given, passed)] = total;
        }
    }
    for (size_t given = a->lists + 1; given-- > 0;) {
        for (size_t passed = a->spare + 1; passed-- > 0;) {
            int total = passed < a->spare  ? a->after[cell_of(a, given, passed + 1)]
                        : given < a->lists ? NO_FIT
                                           : 0;
            if (given < a->lists) {
                int later = a->after[cell_of(a, given + 1, passed)];
                total = better(total, add_fit(a, given, passed, later));
            }
            a->after[cell_of(a, given, passed)] = total;
        }
    }
}

static bool is_best(const alignment *a, int before, int after) {
    return before != NO_FIT && after != NO_FIT && before + after == a->after[0];
}

/* Gives each feature every list that it has in any of the best alignments. */
static void mark_best(const alignment *a, feature_entry *entries) {
    for (size_t given = 0; given <= a->lists; given++) {
        for (size_t passed = 0; passed <= a->spare; passed++) {
            size_t cell = cell_of(a, given, passed);
            feature_entry *entry = &entries[given + passed];
            if (passed < a->spare && is_best(a, a->before[cell], a->after[cell + 1])) {
                entry->may_lack_list = true;
            }
            if (given < a->lists && is_best(a, add_fit(a, given, passed, a->before[cell]),
                                            a->after[cell_of(a, given + 1, passed)])) {
                entry->first_list = entry->end_list > 0 ? entry->first_list : given;
                entry->end_list = given + 1;
            }
        }
    }
}

static status align(task *t, alignment *a, feature_entry *entries) {
    size_t cells = multiply_sizes(a->lists + 1, a->spare + 1);
    if (cells > MOST_ALIGNMENT_CELLS) {
        return fail(t, STATUS_TOO_LARGE, "%zu lists are too many to place among %zu features",
                    a->lists, a->lists + a->spare);
    }
    TRY(TASK_RESERVE(t, a->before, cells));
    TRY(TASK_RESERVE(t, a->after, cells));
    fill_totals(a);
    if (a->after[0] == NO_FIT) {
        return fail(t, STATUS_INVALID, "its lists do not fit the values in feature_infos");
    }
    mark_best(a, entries);
    return STATUS_OK;
}

static status add_list(task *t, feature_schema *s, const json *list) {
    const json *first = NULL;
    TRY(json_expect(t, list, "a list", JSON_ARRAY));
    TRY(json_children(t, list, &first));
    schema_add_list(s);
    JSON_EACH (item, first) {
        span source = json_source(item);
        double number = source.data[0] == 't';
        if (json_type_of(item) == JSON_STRING) {
            schema_add_text(s, json_text(item));
        } else if (json_type_of(item) == JSON_BOOLEAN ||
                   number_read(source.data, source.data + source.size, '.', NUMBERS_DOUBLE_OR_GAP,
                               &number)) {
            schema_add_number(s, number);
        } else {
            return json_refuse(t, item, "a category", "a text, a number or a boolean");
        }
    }
    return STATUS_OK;
}

static status read_lists(task *t, const lightgbm_columns *file, size_t features, feature_schema *s,
                         feature_entry *entries) {
    const json *lists = NULL;
    TRY(json_parse(t, file->pandas_categorical, &lists));
    alignment a = {.lists = json_count(lists), .spare = features - json_count(lists)};
    if (a.lists == 0) {
        return STATUS_OK;
    }
    if (a.lists > features) {
        return fail(t, STATUS_INVALID, "expected at most %zu lists, got %zu", features, a.lists);
    }
    const json *list = NULL;
    size_t *lengths = NULL;
    feature_range *ranges = NULL;
    TRY(json_children(t, lists, &list));
    TRY(TASK_RESERVE(t, lengths, a.lists));
    for (size_t i = 0; i < a.lists; i++, list = json_next(list)) {
        TRY(add_list(t, s, list));
        lengths[i] = json_count(list);
    }
    TRY(read_ranges(t, file, features, &ranges));
    a.lengths = lengths;
    a.ranges = ranges;
    return align(t, &a, entries);
}

status lightgbm_read_schema(task *t, const lightgbm_columns *file, size_t features,
                            feature_schema *out) {
    size_t count = 0;
    for (span rest = file->feature_names; rest.size > 0; count++) {
        lightgbm_take_word(&rest, ' ');
    }
    if (count != features) {
        return fail(t, STATUS_INVALID, "feature_names: expected %zu, got %zu", features, count);
    }
    *out = (feature_schema){.has_underscored_names = true, .takes_unseen = true};
    feature_entry *entries = NULL;
    TRY(TASK_NEW(t, entries, features + 1));
    status read =
        file->pandas_categorical.size > 0 ? read_lists(t, file, features, out, entries) : STATUS_OK;
    if (read != STATUS_OK) {
        return fail_within(t, read, "pandas_categorical");
    }
    span rest = file->feature_names;
    for (size_t feature = 0; feature < features; feature++) {
        schema_add_feature(out, lightgbm_take_word(&rest, ' '), entries[feature]);
    }
    return schema_seal(t, out);
}
