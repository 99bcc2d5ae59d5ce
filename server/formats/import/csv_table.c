/* Where the table lies among a file's first lines, once they are split by one delimiter. */
#include "server/formats/import/csv_table.h"

#include "core/json/number.h"
#include "core/json/text.h"

enum { MOST_LINES = 1000, MOST_TITLE_LINES = 64, MOST_OTHER_COLUMNS = 65536 };

static csv_cell cell_at(const csv_record *line, size_t at) {
    return at < line->used ? line->cells[at] : (csv_cell){span_of(""), false, CELL_EMPTY};
}

size_t csv_count_across(const csv_record *line, unsigned kinds) {
    size_t count = 0;
    for (size_t at = 0; at < line->used; at++) {
        count += (line->cells[at].kind & kinds) != 0;
    }
    return count;
}

size_t csv_count_down(const csv_table *table, const csv_record *from, size_t at, unsigned kinds) {
    size_t count = 0;
    for (; from < table->end; from++) {
        count += (cell_at(from, at).kind & kinds) != 0;
    }
    return count;
}

/* Lines with values have the say, if there are any. On a draw the vector's size wins. */
static void find_width(csv_table *table, size_t vector_size) {
    bool votes[MOST_LINES];
    size_t count = (size_t)(table->end - table->rows);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        any |= votes[i] = csv_count_across(&table->rows[i], CELL_VALUE) > 0;
    }
    for (size_t i = 0; i < count; i++) {
        size_t cells = table->rows[i].count;
        size_t agreeing = 0;
        size_t width = 0;
        for (size_t k = 0; k < count && cells != table->cells && (votes[i] || !any); k++) {
            bool agrees = table->rows[k].count == cells;
            agreeing += agrees;
            width = max_size(width, agrees && (votes[k] || !any) ? table->rows[k].used : 0);
        }
        if (agreeing > 0 && agreeing + (cells == vector_size) > table->agreeing) {
            table->cells = cells;
            table->agreeing = agreeing;
            table->width = width;
        }
    }
}

/* The column that a line names as the id; `used` if there is none. */
static size_t find_id_name(const import_plan *plan, const csv_record *line) {
    span asked = span_of(plan->options.id_column ? plan->options.id_column : "");
    size_t at = 0;
    while (at < line->used && !csv_is_one_of(line->cells[at].text, ID_NAMES) &&
           !(line->cells[at].kind == CELL_TEXT && span_equals(line->cells[at].text, asked))) {
        at++;
    }
    return at;
}

static bool names_id_or_vector(const import_plan *plan, const csv_table *table,
                               const csv_record *line) {
    size_t id = find_id_name(plan, line);
    bool found =
        id < line->used && line->used > 1 && !csv_count_down(table, line + 1, id, ~CELL_VALUE);
    found |= line->used >= table->width && csv_count_features(plan, line) > 0;
    for (size_t at = 0; at < line->used && line + 1 < table->end; at++) {
        found |= line->used <= table->cells && csv_is_one_of(line->cells[at].text, VECTOR_NAMES) &&
                 csv_list_length(cell_at(line + 1, at).text, '.') > 1;
    }
    return found && line + 1 < table->end;
}

/* Cells of the kinds that stand above a value in another line. */
static size_t count_above_values(const csv_record *line, unsigned kinds, const csv_record *below) {
    size_t count = 0;
    for (size_t at = 0; at < line->used; at++) {
        count += (line->cells[at].kind & kinds) && (cell_at(below, at).kind & CELL_VALUE);
    }
    return count;
}

static bool is_phrase(span text) {
    return memchr(text.data, ' ', text.size);
}

/* As wide as the table, and neither a few words padded with empty cells, nor a phrase that stands
 * off from a lone column of lists. */
static bool fits(const csv_table *table, const csv_record *line) {
    if (table->width == 1 && table->end[-1].cells[0].kind == CELL_LIST &&
        line->cells[0].kind == CELL_TEXT && line[1].cells[0].kind == CELL_TEXT &&
        (is_phrase(line->cells[0].text) || is_phrase(line[1].cells[0].text) ||
         line[1].empty_row_line)) {
        return false;
    }
    return line->used >= table->width && line->used <= table->cells &&
           (csv_count_across(line, CELL_VALUE) > 0 ||
            2 * csv_count_across(line, ~CELL_EMPTY) >= csv_count_across(line + 1, ~CELL_EMPTY));
}

/* A row that is cut short, has another delimiter or stands above the header is still a row. And
 * where `Labels, spring 2024` is a title, `language,name` may head a row whose language is `id`. */
static bool could_be_data(const import_plan *plan, const csv_table *table, const csv_record *line) {
    const csv_cell *first = line->cells;
    while (first->kind == CELL_EMPTY) {
        first++;
    }

    size_t values = csv_count_across(line, CELL_VALUE);
    bool has_phrase = is_phrase(first->text) || is_phrase(line->cells[line->used - 1].text);
    bool is_like_table = values > 0 ? count_above_values(line, CELL_VALUE, table->end - 1) > 0
                                    : table->width > 1 && !has_phrase && !line[1].empty_row_line;
    return find_id_name(plan, line) < line->used ||
           (first->text.data[0] != '#' &&
            (first->kind != CELL_TEXT || 2 * values > csv_count_across(line, ~CELL_EMPTY) ||
             csv_list_length(first->text, '.') > 0 || (fits(table, line) && is_like_table)));
}

/* Rows of a vector are mostly numbers, which a title is not. But any text can be a row of a merge,
 * and the "title" its header: there the table must show itself in some other way. */
static bool is_set_apart(const import_plan *plan, const csv_table *table) {
    const csv_record *top = table->top;
    size_t named = top + 1 < table->end ? count_above_values(top, ~CELL_VALUE, top + 1) : 0;
    bool is_padded = top[-1].count == table->cells;
    /* Lines of one column of text have no quoted parts, and seldom three or more with a number. */
    bool is_split = top->used > 1 && top->cells[0].text.data[-1] == '"';
    for (size_t at = 0; top->used > 2 && table->end - top > 3 && at < top->used; at++) {
        is_split |=
            top->cells[at].kind == CELL_TEXT && !csv_count_down(table, top + 1, at, ~CELL_NUMBER);
    }
    return is_split || !plan->is_merge || plan->is_vector_named || table->is_named ||
           top->empty_row_line || span_starts_with(top[-1].cells[0].text, "# ") ||
           named + is_padded > 1;
}

static void find_top(const import_plan *plan, csv_table *table) {
    size_t most = min_size((size_t)(table->end - table->rows) - 1, MOST_TITLE_LINES);
    const csv_record *last = table->rows + (plan->options.has_skip_rows ? 0 : most);
    csv_record *top = table->rows;
    while (top < last &&
           (csv_count_across(top, CELL_VALUE) || !names_id_or_vector(plan, table, top))) {
        top++;
    }
    if (top == last) {
        for (top = table->rows; top < last && !fits(table, top);) {
            top++;
        }
    }
    table->top = top;
    table->is_named = names_id_or_vector(plan, table, top);
    table->has_title = top > table->rows && is_set_apart(plan, table);
    for (const csv_record *line = table->rows; line < top; line++) {
        table->has_title &= !could_be_data(plan, table, line);
    }
}

status csv_find_table(task *t, const import_plan *plan, text_stream stream, csv_dialect dialect,
                      csv_table *out) {
    size_t size = plan->chosen ? plan->chosen->size : 0;
    csv_record record = {.capacity = min_size(size + MOST_OTHER_COLUMNS, stream.rest.size + 1)};
    *out = (csv_table){.dialect = dialect};
    TRY(TASK_RESERVE(t, record.cells, record.capacity));
    TRY(TASK_RESERVE(t, out->rows, MOST_LINES));
    out->top = out->end = out->rows;
    while (out->end < out->rows + MOST_LINES &&
           csv_split(&stream, dialect, &record) == CSV_RECORD && record.count <= record.capacity) {
        if (record.used > 0) {
            *out->end = record;
            TRY(TASK_RESERVE(t, out->end->cells, record.count));
            for (size_t at = 0; at < record.count; at++) {
                /* A whole line such as 1,5 is a row that the delimiter has failed to split. */
                out->end->cells[at] = record.cells[at];
                out->end->cells[at].kind =
                    csv_classify(record.cells[at].text, record.count > 1 ? '\0' : '.');
            }
            out->end++;
        }
        record.empty_row_line = record.used > 0 ? 0 : record.line;
    }
    if (out->end > out->rows) {
        find_width(out, size);
        find_top(plan, out);
    }
    return STATUS_OK;
}

/* The longest run of cells that count up by one from 0 or 1, as pandas names columns. */
static size_t counting_run(const csv_record *line) {
    size_t longest = 0;
    uint64_t value = 0;
    for (size_t at = 0, run = 0; at < line->used; at++) {
        uint64_t next = value + 1;
        bool is_whole = number_read_u64(line->cells[at].text, &value);
        run = !is_whole ? 0 : run > 0 && value == next ? run + 1 : value <= 1;
        longest = max_size(longest, run);
    }
    return longest;
}

/* Words are a header unless they come again as a row, or a merge's next line looks more like one:
 * it follows a remark, or is the only word in a column of numbers. */
static bool are_words_in_doubt(const import_plan *plan, const csv_table *table,
                               const csv_record *top) {
    span name = top->cells[0].text;
    bool may_be_title = plan->is_merge && !plan->options.has_skip_rows && table->end - top > 2 &&
                        !csv_count_across(top + 1, CELL_VALUE);
    bool is_remark = top->used == 1 && is_phrase(name);
    bool found =
        may_be_title && is_remark && (name.data[0] == '#' || memmem(name.data, name.size, ": ", 2));
    for (size_t at = 0; may_be_title && (is_remark || table->end - top > 4) && at < top->used;
         at++) {
        found |= cell_at(top + 1, at).kind == CELL_TEXT &&
                 !csv_count_down(table, top + 2, at, ~CELL_VALUE);
    }
    for (const csv_record *row = top + 1; row < table->end; row++) {
        size_t at = 0;
        while (at < top->used && span_equals(cell_at(row, at).text, top->cells[at].text)) {
            at++;
        }
        found |= at == top->used;
    }
    return found;
}

status csv_find_header(task *t, const import_plan *plan, const csv_table *table, bool *out) {
    const csv_record *top = table->top;
    size_t run = counting_run(top);
    bool is_in_doubt = false;
    if (plan->options.header != ANSWER_UNSAID || find_id_name(plan, top) < top->used ||
        csv_count_features(plan, top) > 0) {
        *out = plan->options.header != ANSWER_NO;
    } else if (csv_count_across(top, CELL_VALUE) == 0) {
        *out = csv_count_across(top, ~CELL_MISSING) > 0;
        for (size_t at = 0; at < top->used; at++) {
            *out &= csv_list_length(top->cells[at].text, '.') == 0;
        }
        is_in_doubt = *out && are_words_in_doubt(plan, table, top);
    } else if (run >= max_size(plan->chosen ? plan->chosen->size : 0, 1) && top + 1 < table->end) {
        *out = count_above_values(top, ~CELL_VALUE, top + 1) > 0;
        bool is_bare = !*out && run > 1 && run == csv_count_across(top, ~CELL_EMPTY) &&
                       span_equals(top->cells[0].text, span_of("0"));
        for (const csv_record *row = top + 1; is_bare && row < table->end; row++) {
            is_in_doubt |= run == 2 || csv_count_across(row, CELL_INTEGER) > 0;
        }
        *out |= is_bare;
    }
    return is_in_doubt ? fail(t, STATUS_INVALID,
                              "line %zu may or may not be the header: say header=true or "
                              "header=false, or pass over a title with skip_rows",
                              top->line)
                       : STATUS_OK;
}
