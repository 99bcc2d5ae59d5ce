/* Finds the vector among a table's columns. In order: the columns that the client names; a column
 * of lists; a numbered family such as v0, v1, v2; all the columns of numbers. */
#include <stdlib.h>

#include "core/json/digits.h"
#include "core/json/number.h"
#include "core/json/text.h"
#include "server/formats/import/csv_layout.h"

#define ADVICE "name the vector with vector_columns=NAME or vector_columns=FIRST:LAST"

/* Numbers under these names describe a row, and are no part of its vector. */
#define LABEL_NAMES "label target class category cluster index"

typedef struct {
    span stem;
    uint64_t number;
    size_t column;
} numbered_name;

static status take_range(task *t, csv_layout *layout, span range, size_t *taken) {
    const char *colon = memchr(range.data, ':', range.size);
    size_t first = 0;
    size_t last = 0;
    if (csv_find_column(t, layout, "vector_columns", range, &first) == STATUS_OK) {
        last = first;
    } else if (colon) {
        const char *end = range.data + range.size;
        TRY(csv_find_column(t, layout, "vector_columns", span_between(range.data, colon), &first));
        TRY(csv_find_column(t, layout, "vector_columns", span_between(colon + 1, end), &last));
    } else {
        return STATUS_INVALID;
    }
    for (size_t at = first; at <= last; at++) {
        csv_column *column = &layout->columns[at];
        if (!csv_column_is_free(column) && column->role != COLUMN_UNUSED) {
            return fail(t, STATUS_INVALID, "vector_columns: column %zu is used twice", at + 1);
        }
        column->role = COLUMN_VALUE;
        column->position = (*taken)++;
    }
    return STATUS_OK;
}

static size_t list_length(const csv_sample *sample, size_t at) {
    return csv_list_length(sample->rows[0].cells[at].text, '.');
}

static status take_asked(task *t, const char *asked, const csv_sample *sample, csv_layout *layout) {
    size_t taken = 0;
    while (*asked) {
        span range = span_between(asked, strchrnul(asked, ','));
        TRY(take_range(t, layout, range, &taken));
        asked += range.size + (asked[range.size] == ',');
    }
    for (size_t at = 0; at < layout->width && taken == 1; at++) {
        csv_column *column = &layout->columns[at];
        if (column->role == COLUMN_VALUE &&
            (layout->vector_size != 1 || column->counts[CELL_LIST])) {
            column->role = COLUMN_LIST;
            taken = layout->vector_size ? layout->vector_size : list_length(sample, at);
        }
    }
    layout->vector_size = layout->vector_size ? layout->vector_size : taken;
    layout->has_vector = true;
    return taken == layout->vector_size
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "vector_columns: expected 1 column or %zu, got %zu",
                      layout->vector_size, taken);
}

static bool may_be_value(const csv_column *column) {
    return csv_column_is_free(column) && !column->is_text &&
           !csv_is_one_of(column->name, LABEL_NAMES);
}

static bool is_numeric(const csv_column *column) {
    size_t numbers = column->counts[CELL_INTEGER] + column->counts[CELL_REAL];
    size_t others = column->counts[CELL_TEXT] + column->counts[CELL_BOOLEAN] +
                    column->counts[CELL_LIST] + column->counts[CELL_UUID];
    return may_be_value(column) && numbers > 0 && numbers >= others;
}

/* How strongly a column claims to hold whole vectors; zero if it does not. */
static int list_claim(const import_plan *plan, const csv_sample *sample, const csv_layout *layout,
                      size_t at) {
    const csv_column *column = &layout->columns[at];
    size_t lists = 0;
    size_t fitting = 0;
    size_t seen = min_size(sample->row_count, 8);
    for (size_t row = 0; row < seen && csv_column_is_free(column); row++) {
        size_t length = csv_list_length(sample->rows[row].cells[at].text, '.');
        lists += length > 1;
        fitting += length == layout->vector_size;
    }
    if (!csv_column_is_free(column) || is_numeric(column) ||
        lists + column->counts[CELL_LIST] == 0) {
        return 0;
    }
    if (column->name.size > 0 && span_equals(column->name, span_of(plan->chosen->name))) {
        return 3;
    }
    if (csv_is_one_of(column->name, VECTOR_NAMES) || !sample->header) {
        return 2;
    }
    return 2 * fitting > seen && (column->counts[CELL_LIST] > 0 || layout->vector_size > 4);
}

static status take_list(task *t, const import_plan *plan, const csv_sample *sample, int least_claim,
                        csv_layout *layout) {
    csv_column *best = NULL;
    const csv_column *rival = NULL;
    int best_claim = 0;
    for (size_t at = 0; at < layout->width; at++) {
        int claim = list_claim(plan, sample, layout, at);
        if (claim >= least_claim && claim >= best_claim) {
            rival = claim == best_claim ? best : NULL;
            best = &layout->columns[at];
            best_claim = claim;
        }
    }
    if (rival) {
        return fail(t, STATUS_INVALID, "line %zu: columns %td and %td both hold vectors: " ADVICE,
                    sample->top_line, rival - layout->columns + 1, best - layout->columns + 1);
    }
    if (best) {
        best->role = COLUMN_LIST;
        layout->has_vector = true;
    }
    return STATUS_OK;
}

/* v12, dim_12, v[12] and 12 are numbered, and so are x, y, z and, in four dimensions, w. */
static bool split_name(span name, size_t vector_size, numbered_name *out) {
    if (csv_is_one_of(name, vector_size == 4 ? "x y z w" : "x y z")) {
        out->stem = span_of("xyz");
        out->number = (uint64_t)((name.data[0] | 0x20) - 'x') % 4;
        return true;
    }
    name.size -= name.size > 0 && name.data[name.size - 1] == ']';
    out->stem = name;
    while (out->stem.size > 0 && is_digit(name.data[out->stem.size - 1])) {
        out->stem.size--;
    }
    return number_read_u64(span_after(name, out->stem.size), &out->number);
}

static int compare_names(const void *first, const void *second) {
    const numbered_name *a = first;
    const numbered_name *b = second;
    int order = a->stem.size != b->stem.size ? (a->stem.size < b->stem.size ? -1 : 1)
                                             : memcmp(a->stem.data, b->stem.data, a->stem.size);
    return order ? order : a->column < b->column ? -1 : 1;
}

/* Numbers without a gap give the order, since tools often sort v10 before v2. */
static status take_family(task *t, const csv_sample *sample, const numbered_name *family,
                          csv_layout *layout) {
    size_t size = layout->vector_size;
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t i = 0; i < size; i++) {
        lowest = min_size(lowest, family[i].number);
        highest = max_size(highest, family[i].number);
    }
    bool *is_taken = NULL;
    TRY(TASK_NEW(t, is_taken, size));
    for (size_t i = 0; i < size; i++) {
        csv_column *column = &layout->columns[family[i].column];
        column->role = COLUMN_VALUE;
        column->position = highest - lowest == size - 1 ? family[i].number - lowest : i;
        if (is_taken[column->position]) {
            return fail(t, STATUS_INVALID, "line %zu: two columns are named `%s`", sample->top_line,
                        excerpt_of(column->name).text);
        }
        is_taken[column->position] = true;
    }
    layout->has_vector = true;
    return STATUS_OK;
}

/* A family is the columns whose names share a stem. *largest is the largest that does not fit. */
static status find_family(task *t, const csv_sample *sample, csv_layout *layout, size_t *largest) {
    numbered_name *names = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, names, layout->width));
    for (size_t at = 0; at < layout->width; at++) {
        const csv_column *column = &layout->columns[at];
        names[count].column = at;
        count += csv_column_is_free(column) &&
                 split_name(column->name, layout->vector_size, &names[count]);
    }
    qsort(names, count, sizeof *names, compare_names);
    const numbered_name *found = NULL;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && span_equals(names[end].stem, names[first].stem)) {
            end++;
        }
        if (end - first != layout->vector_size) {
            *largest = max_size(*largest, end - first);
        } else if (layout->columns[names[first].column].counts[CELL_TEXT] < sample->row_count) {
            if (found) {
                return fail(
                    t, STATUS_INVALID,
                    "line %zu: the columns `%s...` and `%s...` could each be the vector: " ADVICE,
                    sample->top_line, excerpt_of(found->stem).text,
                    excerpt_of(names[first].stem).text);
            }
            found = &names[first];
        }
    }
    return found ? take_family(t, sample, found, layout) : STATUS_OK;
}

/* That of the longest list or family; without either, the number of numeric columns. */
static status suggest_size(task *t, const csv_sample *sample, csv_layout *layout) {
    size_t longest = 0;
    size_t family = 0;
    size_t numeric = 0;
    for (size_t at = 0; at < layout->width; at++) {
        const csv_column *column = &layout->columns[at];
        numeric += is_numeric(column);
        longest = max_size(
            longest, may_be_value(column) && !is_numeric(column) ? list_length(sample, at) : 0);
    }
    TRY(find_family(t, sample, layout, &family));
    layout->vector_size = max_size(longest, family) > 1 ? max_size(longest, family) : numeric;
    return layout->vector_size > 1 ? STATUS_OK
                                   : fail(t, STATUS_INVALID, "the file holds no vectors");
}

static status take_numbers(task *t, const csv_sample *sample, size_t largest_family,
                           csv_layout *layout) {
    size_t size = layout->vector_size;
    size_t free_count = 0;
    size_t numeric = 0;
    for (size_t at = 0; at < layout->width; at++) {
        free_count += may_be_value(&layout->columns[at]);
        numeric += is_numeric(&layout->columns[at]);
    }
    if (largest_family > 1 && 2 * largest_family > size) {
        return fail(t, STATUS_INVALID, "line %zu: expected %zu numbered columns, got %zu: " ADVICE,
                    sample->top_line, size, largest_family);
    }
    if (layout->width == 1 && size > 1) {
        return fail(t, STATUS_INVALID,
                    "line %zu: expected vectors of %zu values, but with delimiter=%s the file is "
                    "one column that holds none",
                    sample->top_line, size, csv_delimiter_name(sample->dialect.delimiter));
    }
    /* With nothing to spare, a column of bad cells is better refused cell by cell. */
    bool takes_all = free_count == size;
    if (!takes_all && numeric != size) {
        return fail(
            t, STATUS_INVALID,
            "line %zu: expected %zu columns of numbers or one of lists, got %zu of numbers: " ADVICE
            ", and the id with id_column=NAME (columns count from 1)",
            sample->top_line, size, numeric);
    }
    for (size_t at = 0, taken = 0; at < layout->width; at++) {
        csv_column *column = &layout->columns[at];
        if (takes_all ? may_be_value(column) : is_numeric(column)) {
            column->role = COLUMN_VALUE;
            column->position = taken++;
        }
    }
    layout->has_vector = true;
    return STATUS_OK;
}

status csv_find_vector(task *t, const import_plan *plan, const csv_sample *sample,
                       csv_layout *layout) {
    const char *asked = plan->options.vector_columns;
    if (asked && !*asked) {
        return plan->is_merge
                   ? STATUS_OK
                   : fail(t, STATUS_INVALID, "vector_columns may be empty only in a merge");
    }
    if (!plan->chosen) {
        return asked ? fail(t, STATUS_INVALID, "vector_columns: say which vector with using=NAME")
                     : STATUS_OK;
    }
    if (asked) {
        return take_asked(t, asked, sample, layout);
    }
    size_t largest_family = 0;
    TRY(layout->vector_size ? STATUS_OK : suggest_size(t, sample, layout));
    TRY(take_list(t, plan, sample, 2, layout));
    if (!layout->has_vector) {
        TRY(find_family(t, sample, layout, &largest_family));
    }
    /* A merge is mostly of payloads, so it takes a vector only from columns named like one. */
    if (layout->has_vector || (plan->is_merge && !plan->is_vector_named && sample->header)) {
        return STATUS_OK;
    }
    TRY(take_list(t, plan, sample, 1, layout));
    return layout->has_vector ? STATUS_OK : take_numbers(t, sample, largest_family, layout);
}
