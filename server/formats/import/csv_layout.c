/* Every role but the vector's, and the decimal mark. */
#include "server/formats/import/csv_layout.h"

#include <stdlib.h>

#include "core/json/number.h"
#include "core/json/text.h"

static status name_column(task *t, csv_layout *layout, size_t at) {
    const csv_table *table = &layout->table;
    span name = span_of("");
    TRY(table->header ? csv_cell_text(t, table->header->cells[at], &name) : STATUS_OK);
    if (check_utf8(t, name) != STATUS_OK) {
        return fail_within(t, STATUS_INVALID, "line %zu", table->top_line);
    }
    /* NumPy writes its header as a comment, and pandas reads a missing name as "Unnamed: 0". */
    name = span_after(name, at == 0 && span_starts_with(name, "# ") ? 2 : 0);
    name = csv_trim(span_starts_with(name, "Unnamed: ") ? span_of("") : name);
    /* The margin of a sheet, or a gap between its parts. */
    bool is_unused = name.size == 0 && csv_count(layout, at, ~CELL_EMPTY) == 0 &&
                     (table->header || table->width != layout->vector_size);
    layout->columns[at] = (csv_column){{task_copy_text(t, name), name.size},
                                       .role = is_unused ? COLUMN_UNUSED : COLUMN_PAYLOAD};
    return layout->columns[at].name.data ? STATUS_OK : STATUS_NO_MEMORY;
}

status csv_find_column(task *t, const csv_layout *layout, const char *option, span name,
                       size_t *out) {
    for (*out = 0; *out < layout->table.width; ++*out) {
        if (name.size > 0 && span_equals(layout->columns[*out].name, name)) {
            return STATUS_OK;
        }
    }
    uint64_t number = 0;
    if (!number_read_u64(name, &number) || number == 0 || number > layout->table.width) {
        return fail(t, STATUS_INVALID,
                    "%s: expected a column's name, or its number from 1 to %zu, got `%s`", option,
                    layout->table.width, excerpt_of(name).text);
    }
    *out = number - 1;
    return STATUS_OK;
}

/* Without a header, the first column holds ids if the vector leaves it over, and it has UUIDs, or
 * integers that count up, or that all differ beside columns of fractions. */
static bool starts_with_ids(const csv_layout *layout) {
    const csv_table *table = &layout->table;
    bool beside_list = table->width == 2 && csv_count(layout, 1, CELL_NUMBER) == 0;
    bool is_spare = beside_list || table->width == layout->vector_size + 1 || !layout->vector_size;
    bool counts_up = true;
    bool are_distinct = true;
    bool has_fractions = false;
    uint64_t id = 0;
    for (const csv_record *row = table->rows; is_spare && row < table->end; row++) {
        uint64_t next = id + 1;
        counts_up &= number_read_u64(row->cells[0].text, &id) && (id == next || row == table->rows);
        has_fractions |= csv_count_across(row, CELL_REAL) > 0;
        for (const csv_record *earlier = table->rows; earlier < row; earlier++) {
            are_distinct &= !span_equals(row->cells[0].text, earlier->cells[0].text);
        }
    }
    return is_spare && csv_count(layout, 0, ~(CELL_INTEGER | CELL_UUID)) == 0 &&
           (beside_list || csv_count(layout, 0, CELL_UUID) > 0 ||
            (table->end - table->rows > 1 && (counts_up || (has_fractions && are_distinct))));
}

static status find_id(task *t, const char *asked, csv_layout *layout) {
    size_t width = layout->table.width;
    size_t id = !asked && !layout->table.header && starts_with_ids(layout) ? 0 : width;
    TRY(asked && *asked ? csv_find_column(t, layout, "id_column", span_of(asked), &id) : STATUS_OK);
    for (size_t i = 0; !asked && id == width && i < 2 * width; i++) {
        id = csv_is_one_of(layout->columns[i % width].name, i < width ? "id" : ID_NAMES) ? i % width
                                                                                         : id;
    }
    layout->has_id = id < width;
    if (layout->has_id) {
        layout->columns[id].role = COLUMN_ID;
    }
    return STATUS_OK;
}

/* The nameless columns that come first: the index of pandas and R, or GloVe's token. */
static void find_index(const import_plan *plan, csv_layout *layout) {
    const csv_table *table = &layout->table;
    csv_column *column = layout->columns;
    for (size_t at = 0; table->header && at < table->width && column->name.size == 0;
         at++, column++) {
        if (column->role == COLUMN_PAYLOAD && csv_count(layout, at, ~CELL_INTEGER) > 0) {
            column->name = span_of("index");
        } else if (column->role == COLUMN_PAYLOAD) {
            column->role =
                layout->has_id || plan->options.id_column ? COLUMN_DROPPED : COLUMN_ROW_NUMBER;
        }
    }
    /* Without a fraction, the first row could be a header. */
    if (!table->header && !table->has_title && strchr("\t ", table->dialect.delimiter) &&
        csv_count_across(table->rows, CELL_REAL) > 0 &&
        csv_count(layout, 0, CELL_TEXT) > csv_count(layout, 0, ~CELL_TEXT)) {
        *column = (csv_column){span_of("word"), column->role, .is_text = true};
    }
}

/* The mark that most of the vector's numbers have, or else the payload's. One such as 1.500 is no
 * evidence, since it could separate thousands; nor is a payload's "1,5" between commas. */
static status find_point(task *t, csv_layout *layout) {
    const csv_table *table = &layout->table;
    bool expects_comma = table->dialect.delimiter == ';';
    size_t votes[2][2] = {{0}};
    size_t doubtful_line = 0;
    for (const csv_record *row = table->end; row-- > table->rows;) {
        for (size_t at = 0; at < table->width; at++) {
            span text = row->cells[at].text;
            bool is_value = layout->columns[at].role == COLUMN_VALUE ||
                            layout->columns[at].role == COLUMN_FEATURE;
            bool is_comma = memchr(text.data, ',', text.size);
            if (row->cells[at].kind == CELL_REAL &&
                (is_comma || memchr(text.data, '.', text.size)) &&
                (is_value || (layout->columns[at].role == COLUMN_PAYLOAD &&
                              (!is_comma || table->dialect.delimiter != ',')))) {
                votes[is_value][is_comma] += !csv_may_be_thousands(text);
                doubtful_line = is_value && is_comma != expects_comma ? row->line : doubtful_line;
            }
        }
    }
    const size_t *counted = votes[votes[1][0] + votes[1][1] > 0];
    bool is_known = counted[0] + counted[1] > 0;
    layout->point = (is_known ? counted[1] > counted[0] : expects_comma) ? ',' : '.';
    return is_known || !doubtful_line
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "line %zu: a mark before three digits could separate decimals or thousands: "
                      "say decimal=point or decimal=comma, and write no thousands separators",
                      doubtful_line);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const span *)a)->data, ((const span *)b)->data);
}

static status check_names(task *t, const csv_layout *layout) {
    span *names = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, names, layout->table.width));
    for (size_t at = 0; at < layout->table.width; at++) {
        const csv_column *column = &layout->columns[at];
        if (column->role == COLUMN_PAYLOAD && column->name.size == 0) {
            return fail(t, STATUS_INVALID,
                        "line %zu: column %zu is neither the id nor part of the vector, and has no "
                        "name for the payload: give it one in a header, or say id_column=%zu",
                        layout->table.top_line, at + 1, at + 1);
        }
        names[count] = column->name;
        count += column->role == COLUMN_PAYLOAD || column->role == COLUMN_ID;
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++) {
        if (span_equals(names[i - 1], names[i])) {
            return fail(t, STATUS_INVALID, "line %zu: two columns are named `%s`",
                        layout->table.top_line, excerpt_of(names[i]).text);
        }
    }
    return STATUS_OK;
}

static status type_payload_column(task *t, answer thousands, csv_layout *layout, size_t at) {
    csv_column *column = &layout->columns[at];
    bool is_whole = span_equals(column->name, span_of("payload"));
    task_mark mark = task_take_mark(t);
    for (const csv_record *row = layout->table.rows; row < layout->table.end && !column->is_text;
         row++) {
        if (thousands == ANSWER_NO ||
            !csv_has_thousands(row->cells[at].text, layout->point, thousands == ANSWER_YES)) {
            TRY(csv_is_plain_text(t, row->cells[at], layout->point, &column->is_text));
        }
        is_whole &= row->cells[at].kind == CELL_EMPTY || row->cells[at].text.data[0] == '{';
        task_rewind(t, mark);
    }
    column->role = is_whole && !column->is_text ? COLUMN_WHOLE_PAYLOAD : COLUMN_PAYLOAD;
    return STATUS_OK;
}

status csv_find_layout(task *t, const import_plan *plan, text_stream *stream, csv_layout *out) {
    *out = (csv_layout){.vector_size = plan->chosen ? plan->chosen->size : 0,
                        .point = plan->options.point};
    TRY(csv_open_table(t, plan, stream, &out->table));
    TRY(TASK_RESERVE(t, out->columns, out->table.width));
    for (size_t at = 0; at < out->table.width; at++) {
        TRY(name_column(t, out, at));
    }
    TRY(find_id(t, plan->options.id_column, out));
    find_index(plan, out);
    TRY(csv_find_features(t, plan, out));
    TRY(out->has_vector ? STATUS_OK : csv_find_vector(t, plan, out));
    TRY(out->point ? STATUS_OK : find_point(t, out));
    TRY(check_names(t, out));
    for (size_t at = 0; at < out->table.width; at++) {
        TRY(out->columns[at].role == COLUMN_PAYLOAD
                ? type_payload_column(t, plan->options.thousands, out, at)
                : STATUS_OK);
    }
    return STATUS_OK;
}
