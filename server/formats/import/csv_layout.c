/* Every role but the vector's, and the decimal mark. */
#include "server/formats/import/csv_layout.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/json/number.h"
#include "core/json/text.h"

static status read_name(task *t, const csv_sample *sample, size_t at, span *out) {
    span name = span_of("");
    if (sample->header) {
        TRY(csv_cell_text(t, sample->header->cells[at], &name));
    }
    if (check_utf8(t, name) != STATUS_OK) {
        return fail_within(t, STATUS_INVALID, "line %zu", sample->top_line);
    }
    /* NumPy writes its header as a comment, and pandas reads a missing name as "Unnamed: 0". */
    name = span_after(name, at == 0 && span_starts_with(name, "# ") ? 2 : 0);
    name.size = span_starts_with(name, "Unnamed: ") ? 0 : name.size;
    name = csv_trim(name);
    *out = (span){task_copy_text(t, name), name.size};
    return out->data ? STATUS_OK : STATUS_NO_MEMORY;
}

static status describe_columns(task *t, const csv_sample *sample, csv_layout *layout) {
    TRY(TASK_NEW(t, layout->columns, layout->width));
    for (size_t at = 0; at < layout->width; at++) {
        csv_column *column = &layout->columns[at];
        TRY(read_name(t, sample, at, &column->name));
        size_t filled = 0;
        for (size_t row = 0; row < sample->row_count; row++) {
            span text = sample->rows[row].cells[at].text;
            column->counts[csv_classify_loosely(text)]++;
            filled += text.size > 0;
        }
        /* The margin of a sheet, or a gap between its parts. */
        bool is_unused = filled == 0 && column->name.size == 0;
        bool is_needed = !sample->header && layout->width == layout->vector_size;
        column->role = is_unused && !is_needed ? COLUMN_UNUSED : COLUMN_PAYLOAD;
    }
    return STATUS_OK;
}

status csv_find_column(task *t, const csv_layout *layout, const char *option, span name,
                       size_t *out) {
    for (*out = 0; *out < layout->width; ++*out) {
        if (name.size > 0 && span_equals(layout->columns[*out].name, name)) {
            return STATUS_OK;
        }
    }
    uint64_t number = 0;
    if (!number_read_u64(name, &number) || number == 0 || number > layout->width) {
        return fail(t, STATUS_INVALID,
                    "%s: expected a column's name, or its number from 1 to %zu, got `%s`", option,
                    layout->width, excerpt_of(name).text);
    }
    *out = number - 1;
    return STATUS_OK;
}

static bool counts_up(const csv_sample *sample, size_t at, uint64_t first) {
    for (size_t row = 0; row < sample->row_count; row++) {
        uint64_t value = 0;
        if (!number_read_u64(sample->rows[row].cells[at].text, &value) || value != first + row) {
            return false;
        }
    }
    return true;
}

static bool are_distinct(const csv_sample *sample, size_t at) {
    for (size_t row = 0; row < sample->row_count; row++) {
        for (size_t earlier = 0; earlier < row; earlier++) {
            if (span_equals(sample->rows[row].cells[at].text,
                            sample->rows[earlier].cells[at].text)) {
                return false;
            }
        }
    }
    return true;
}

/* Without a header, the first column holds ids if the vector leaves it over, and it looks so. */
static bool starts_with_ids(const csv_sample *sample, const csv_layout *layout) {
    const size_t *counts = layout->columns[0].counts;
    size_t rows = sample->row_count;
    bool beside_list = layout->width == 2 && layout->columns[1].counts[CELL_INTEGER] == 0 &&
                       layout->columns[1].counts[CELL_REAL] == 0;
    if (counts[CELL_INTEGER] + counts[CELL_UUID] != rows ||
        !(beside_list || layout->width == layout->vector_size + 1 || layout->vector_size == 0)) {
        return false;
    }
    bool others_are_real = false;
    for (size_t at = 1; at < layout->width; at++) {
        others_are_real |= layout->columns[at].counts[CELL_REAL] > 0;
    }
    uint64_t first = 0;
    number_read_u64(sample->rows[0].cells[0].text, &first);
    return beside_list || counts[CELL_UUID] > 0 ||
           (rows > 1 &&
            (counts_up(sample, 0, first) || (others_are_real && are_distinct(sample, 0))));
}

static csv_column *find_named(const csv_layout *layout, const char *names) {
    for (size_t at = 0; at < layout->width; at++) {
        csv_column *column = &layout->columns[at];
        if (csv_column_is_free(column) && csv_is_one_of(column->name, names)) {
            return column;
        }
    }
    return NULL;
}

static status find_id(task *t, const char *asked, const csv_sample *sample, csv_layout *layout) {
    csv_column *id = NULL;
    if (asked && *asked) {
        size_t at = 0;
        TRY(csv_find_column(t, layout, "id_column", span_of(asked), &at));
        id = &layout->columns[at];
    } else if (!asked && sample->header) {
        id = find_named(layout, "id");
        id = id ? id : find_named(layout, ID_NAMES);
    } else if (!asked && starts_with_ids(sample, layout)) {
        id = &layout->columns[0];
    }
    if (id) {
        id->role = COLUMN_ID;
        layout->has_id = true;
    }
    return STATUS_OK;
}

/* GloVe's form: a token and then its values. A first row without a fraction could be a header. */
static void find_word(const csv_sample *sample, csv_layout *layout) {
    csv_column *first = &layout->columns[0];
    bool has_fraction = false;
    for (size_t at = 1; at < layout->width; at++) {
        has_fraction |= csv_classify(sample->rows[0].cells[at].text, '.') == CELL_REAL;
    }
    if (!sample->header && !sample->has_title && has_fraction &&
        isblank(sample->dialect.delimiter) && 2 * first->counts[CELL_TEXT] > sample->row_count &&
        csv_column_is_free(first)) {
        first->name = span_of("word");
        first->is_text = true;
    }
}

/* The nameless columns that pandas and R put first. */
static status find_index(task *t, const import_plan *plan, const csv_sample *sample,
                         csv_layout *layout) {
    for (size_t at = 0; sample->header && at < layout->width; at++) {
        csv_column *column = &layout->columns[at];
        if (column->name.size > 0) {
            break;
        }
        if (!csv_column_is_free(column)) {
            continue;
        }
        if (column->counts[CELL_INTEGER] < sample->row_count) {
            column->name = span_of("index");
        } else if (layout->has_id || plan->options.id_column) {
            column->role = COLUMN_DROPPED;
        } else if (counts_up(sample, at, 0)) {
            column->role = COLUMN_ROW_NUMBER;
        } else {
            return fail(t, STATUS_INVALID, "line %zu: " INDEX_IN_DOUBT, sample->top_line, at + 1,
                        at + 1);
        }
    }
    return STATUS_OK;
}

/* Counts numbers written with a point and with a comma. One such as 1.500 is no evidence, since its
 * mark could separate thousands; returns the first row that has one with the mark `foreign`. */
static const csv_record *count_marks(const csv_sample *sample, const csv_layout *layout,
                                     column_role role, char foreign, size_t counts[2]) {
    const csv_record *doubtful = NULL;
    for (const csv_record *row = sample->rows; row < sample->rows + sample->row_count; row++) {
        for (size_t at = 0; at < layout->width; at++) {
            span text = row->cells[at].text;
            char mark = memchr(text.data, ',', text.size) ? ',' : '.';
            if (layout->columns[at].role != role || !memchr(text.data, mark, text.size) ||
                csv_classify(text, mark) != CELL_REAL) {
                continue;
            }
            counts[mark == ','] += !csv_may_be_thousands(text);
            doubtful = doubtful || mark != foreign ? doubtful : row;
        }
    }
    return doubtful;
}

static status find_point(task *t, const csv_sample *sample, csv_layout *layout) {
    char usual = sample->dialect.delimiter == ';' ? ',' : '.';
    size_t counts[2] = {0};
    const csv_record *doubtful =
        count_marks(sample, layout, COLUMN_VALUE, usual == '.' ? ',' : '.', counts);
    if (counts[0] + counts[1] == 0) {
        count_marks(sample, layout, COLUMN_PAYLOAD, 0, counts);
        /* Between commas, a payload's "1,5" is more likely a list than a number. */
        counts[1] = sample->dialect.delimiter == ',' ? 0 : counts[1];
    }
    layout->point = counts[0] + counts[1] == 0 ? usual : counts[1] > counts[0] ? ',' : '.';
    if (counts[0] + counts[1] == 0 && doubtful) {
        return fail(
            t, STATUS_INVALID,
            "line %zu: a mark before three digits could separate decimals or thousands: say "
            "decimal=point or decimal=comma, and write no thousands separators",
            doubtful->line);
    }
    return STATUS_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const span *)a)->data, ((const span *)b)->data);
}

static status check_names(task *t, const csv_sample *sample, const csv_layout *layout) {
    span *names = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, names, layout->width));
    for (size_t at = 0; at < layout->width; at++) {
        const csv_column *column = &layout->columns[at];
        if (csv_column_is_free(column) && column->name.size == 0) {
            return fail(t, STATUS_INVALID,
                        "line %zu: column %zu is neither the id nor part of the vector, and has no "
                        "name for the payload: give it one in a header, or say id_column=%zu",
                        sample->top_line, at + 1, at + 1);
        }
        if (csv_column_is_free(column) || column->role == COLUMN_ID) {
            names[count++] = column->name;
        }
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++) {
        if (span_equals(names[i - 1], names[i])) {
            return fail(t, STATUS_INVALID, "line %zu: two columns are named `%s`", sample->top_line,
                        excerpt_of(names[i]).text);
        }
    }
    return STATUS_OK;
}

static status type_payload_column(task *t, const csv_sample *sample, csv_layout *layout,
                                  size_t at) {
    csv_column *column = &layout->columns[at];
    bool all_objects = true;
    task_mark mark = task_take_mark(t);
    for (size_t row = 0; row < sample->row_count && !column->is_text; row++) {
        csv_cell cell = sample->rows[row].cells[at];
        TRY(csv_is_plain_text(t, cell, layout->point, &column->is_text));
        all_objects &= cell.text.size == 0 || cell.text.data[0] == '{';
        task_rewind(t, mark);
    }
    if (all_objects && !column->is_text && span_equals(column->name, span_of("payload"))) {
        column->role = COLUMN_WHOLE_PAYLOAD;
    }
    return STATUS_OK;
}

status csv_find_layout(task *t, const import_plan *plan, const csv_sample *sample,
                       csv_layout *out) {
    *out = (csv_layout){.width = sample->width,
                        .vector_size = plan->chosen ? plan->chosen->size : 0,
                        .point = plan->options.point};
    TRY(describe_columns(t, sample, out));
    TRY(find_id(t, plan->options.id_column, sample, out));
    TRY(find_index(t, plan, sample, out));
    find_word(sample, out);
    TRY(csv_find_vector(t, plan, sample, out));
    TRY(out->point ? STATUS_OK : find_point(t, sample, out));
    TRY(check_names(t, sample, out));
    for (size_t at = 0; at < out->width; at++) {
        if (csv_column_is_free(&out->columns[at])) {
            TRY(type_payload_column(t, sample, out, at));
        }
    }
    return STATUS_OK;
}
