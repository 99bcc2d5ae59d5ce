/* Finds the vector among a table's columns. In order: the columns that the client names; a column
 * of lists; a numbered family such as v0, v1, v2; all the columns of numbers. */
#include <stdlib.h>

#include "core/json/digits.h"
#include "core/json/number.h"
#include "core/json/text.h"
#include "server/formats/import/csv_layout.h"

/* Numbers under these names describe a row, and are no part of its vector. */
#define LABEL_NAMES "label target class category cluster index"

typedef struct {
    span stem;
    uint64_t number;
    size_t column;
} numbered_name;

/* Adds the line and the remedy to a doubt that has been described. */
static status advise(task *t, const csv_layout *layout) {
    return fail(
        t, STATUS_INVALID,
        "line %zu: %s: name the vector with vector_columns=NAME or vector_columns=FIRST:LAST, "
        "and the id with id_column=NAME (columns count from 1)",
        layout->table.top_line, t->message);
}

static void take(csv_layout *layout, size_t at, column_role role, size_t position) {
    layout->columns[at].role = role;
    layout->columns[at].position = position;
    layout->has_vector = true;
}

static status take_asked(task *t, const char *asked, csv_layout *layout) {
    size_t taken = 0;
    size_t at = 0;
    for (const char *end = asked; *end; asked = end + 1) {
        end = strchrnul(asked, ',');
        const char *colon = memchr(asked, ':', (size_t)(end - asked));
        size_t first = 0;
        status found =
            csv_find_column(t, layout, "vector_columns", span_between(asked, end), &first);
        size_t last = first;
        if (found != STATUS_OK && asked < end) {
            TRY(colon ? csv_find_column(t, layout, "vector_columns", span_between(asked, colon),
                                        &first)
                      : found);
            TRY(csv_find_column(t, layout, "vector_columns", span_between(colon + 1, end), &last));
        }
        for (; first <= last && asked < end; first++) {
            if (layout->columns[first].role != COLUMN_PAYLOAD &&
                layout->columns[first].role != COLUMN_UNUSED) {
                return fail(t, STATUS_INVALID, "vector_columns: column %zu is used twice",
                            first + 1);
            }
            take(layout, at = first, COLUMN_VALUE, taken++);
        }
    }
    if (taken == 1 && (layout->vector_size != 1 || csv_count(layout, at, CELL_LIST) > 0)) {
        take(layout, at, COLUMN_LIST, 0);
        taken = layout->vector_size ? layout->vector_size
                                    : csv_list_length(layout->table.rows->cells[at].text, '.');
    }
    layout->vector_size = layout->vector_size ? layout->vector_size : taken;
    return taken == layout->vector_size
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "vector_columns: expected 1 column or %zu, got %zu",
                      layout->vector_size, taken);
}

static bool may_be_value(const csv_column *column) {
    return column->role == COLUMN_PAYLOAD && !column->is_text &&
           !csv_is_one_of(column->name, LABEL_NAMES);
}

static bool is_numeric(const csv_layout *layout, size_t at) {
    size_t others = csv_count(layout, at, ~(CELL_NUMBER | CELL_MISSING));
    return may_be_value(&layout->columns[at]) &&
           csv_count(layout, at, CELL_NUMBER) >= max_size(others, 1);
}

/* How strongly a column claims to hold whole vectors: by the vector's own name (3), a usual name
 * (2), the length of its lists (1), or not at all. */
static int list_claim(const import_plan *plan, const csv_layout *layout, size_t at) {
    const csv_column *column = &layout->columns[at];
    if (column->role != COLUMN_PAYLOAD || is_numeric(layout, at)) {
        return 0;
    }
    bool has_brackets = csv_count(layout, at, CELL_LIST) > 0;
    bool has_lists = has_brackets;
    size_t fitting = 0;
    size_t seen = min_size((size_t)(layout->table.end - layout->table.rows), 8);
    for (size_t row = 0; row < seen; row++) {
        size_t length = csv_list_length(layout->table.rows[row].cells[at].text, '.');
        has_lists |= length > 1;
        fitting += length == layout->vector_size;
    }
    return !has_lists                                                                        ? 0
           : column->name.size > 0 && span_equals(column->name, span_of(plan->chosen->name)) ? 3
           : csv_is_one_of(column->name, VECTOR_NAMES) || !layout->table.header
               ? 2
               : 2 * fitting > seen && (has_brackets || layout->vector_size > 4);
}

static status take_list(task *t, const import_plan *plan, int claim, csv_layout *layout) {
    for (size_t at = 0, found = 0, width = layout->has_vector ? 0 : layout->table.width; at < width;
         at++) {
        if (list_claim(plan, layout, at) != claim) {
            continue;
        }
        if (layout->has_vector) {
            task_describe(t, "columns %zu and %zu both hold vectors", found + 1, at + 1);
            return advise(t, layout);
        }
        take(layout, found = at, COLUMN_LIST, 0);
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
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Numbers without a gap give the order, since tools often sort v10 before v2. */
static status take_family(task *t, const numbered_name *family, csv_layout *layout) {
    size_t size = layout->vector_size;
    bool has_gaps = family[size - 1].number - family[0].number != size - 1;
    if (layout->has_vector) {
        task_describe(t, "the columns `%s...` are one of two sets that fit",
                      excerpt_of(family->stem).text);
        return advise(t, layout);
    }
    for (size_t i = 0; i < size; i++) {
        if (!has_gaps && family[i].number != family[0].number + i) {
            task_describe(t, "two of the columns `%s...` have one number",
                          excerpt_of(family->stem).text);
            return advise(t, layout);
        }
        take(layout, family[i].column, COLUMN_VALUE, i);
    }
    for (size_t at = 0, taken = 0; has_gaps && at < layout->table.width; at++) {
        layout->columns[at].position = taken;
        taken += layout->columns[at].role == COLUMN_VALUE;
    }
    return STATUS_OK;
}

/* A family is the columns whose names share a stem. *largest is the largest that does not fit. */
static status find_family(task *t, csv_layout *layout, size_t *largest) {
    numbered_name *names = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, names, layout->table.width));
    for (size_t at = 0; at < layout->table.width; at++) {
        names[count].column = at;
        count += layout->columns[at].role == COLUMN_PAYLOAD &&
                 split_name(layout->columns[at].name, layout->vector_size, &names[count]);
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && span_equals(names[end].stem, names[first].stem)) {
            end++;
        }
        if (end - first != layout->vector_size) {
            *largest = max_size(*largest, end - first);
        } else if (csv_count(layout, names[first].column, ~CELL_TEXT) > 0) {
            TRY(take_family(t, &names[first], layout));
        }
    }
    return STATUS_OK;
}

/* That of the longest list or family; without either, the number of numeric columns. */
static status suggest_size(task *t, csv_layout *layout) {
    size_t longest = 0;
    size_t numeric = 0;
    TRY(find_family(t, layout, &longest));
    for (size_t at = 0; at < layout->table.width; at++) {
        numeric += is_numeric(layout, at);
        if (may_be_value(&layout->columns[at]) && !is_numeric(layout, at)) {
            longest = max_size(longest, csv_list_length(layout->table.rows->cells[at].text, '.'));
        }
    }
    layout->vector_size = longest > 1 ? longest : numeric;
    return layout->vector_size > 1 ? STATUS_OK : fail(t, STATUS_INVALID, "the file has no vectors");
}

static status take_numbers(task *t, size_t largest_family, csv_layout *layout) {
    size_t size = layout->vector_size;
    size_t spare = 0;
    size_t numeric = 0;
    for (size_t at = 0; at < layout->table.width; at++) {
        spare += may_be_value(&layout->columns[at]);
        numeric += is_numeric(layout, at);
    }
    if (largest_family > 1 && 2 * largest_family > size) {
        task_describe(t, "expected %zu numbered columns, got %zu", size, largest_family);
        return advise(t, layout);
    }
    /* With nothing to spare, a column of bad cells is better refused cell by cell. */
    if (spare != size && numeric != size) {
        task_describe(t,
                      "expected %zu columns of numbers or one of lists, got %zu of numbers among "
                      "the %zu that delimiter=%s gives",
                      size, numeric, layout->table.width,
                      delimiter_name(layout->table.dialect.delimiter));
        return advise(t, layout);
    }
    for (size_t at = 0, taken = 0; at < layout->table.width; at++) {
        if (spare == size ? may_be_value(&layout->columns[at]) : is_numeric(layout, at)) {
            take(layout, at, COLUMN_VALUE, taken++);
        }
    }
    return STATUS_OK;
}

status csv_find_vector(task *t, const import_plan *plan, csv_layout *layout) {
    const char *asked = plan->options.vector_columns;
    if (asked && *asked) {
        return plan->chosen
                   ? take_asked(t, asked, layout)
                   : fail(t, STATUS_INVALID, "vector_columns: say which vector with using=NAME");
    }
    if (asked || !plan->chosen) {
        return plan->is_merge
                   ? STATUS_OK
                   : fail(t, STATUS_INVALID, "vector_columns may be empty only in a merge");
    }
    size_t largest_family = 0;
    TRY(layout->vector_size ? STATUS_OK : suggest_size(t, layout));
    TRY(take_list(t, plan, 3, layout));
    TRY(take_list(t, plan, 2, layout));
    TRY(layout->has_vector ? STATUS_OK : find_family(t, layout, &largest_family));
    /* A merge is mostly of payloads, so it takes a vector only from columns named like one. */
    if (plan->is_merge && !plan->is_vector_named && layout->table.header) {
        return STATUS_OK;
    }
    TRY(take_list(t, plan, 1, layout));
    return layout->has_vector ? STATUS_OK : take_numbers(t, largest_family, layout);
}
