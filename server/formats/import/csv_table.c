#include "server/formats/import/csv_table.h"

#include "core/json/number.h"
#include "core/json/text.h"

enum { MOST_LINES = 1000, MOST_TITLE_LINES = 64, MOST_OTHER_COLUMNS = 65536 };

static span cell_at(const csv_line *l, size_t at) {
    return at < l->record.used ? l->record.cells[at].text : span_of("");
}

static bool is_value(span text) {
    cell_kind kind = csv_classify_loosely(text);
    return kind == CELL_INTEGER || kind == CELL_REAL || kind == CELL_LIST || kind == CELL_UUID;
}

static status keep_line(task *t, const csv_record *record, csv_line *out) {
    out->record = *record;
    out->has_only_gaps = true;
    TRY(TASK_RESERVE(t, out->record.cells, record->count));
    memcpy(out->record.cells, record->cells, record->count * sizeof *record->cells);
    for (size_t at = 0; at < record->used; at++) {
        span text = cell_at(out, at);
        out->filled += text.size > 0;
        /* A whole line such as 1,5 is a row that the delimiter has failed to split. */
        out->values +=
            is_value(text) && (record->count > 1 || csv_classify(text, '.') != CELL_TEXT);
        out->has_only_gaps = out->has_only_gaps && csv_classify(text, '.') == CELL_GAP;
    }
    return STATUS_OK;
}

/* Lines with values have the say, if there are any. On a draw the vector's size wins. */
static void find_width(csv_table *table, size_t vector_size) {
    const csv_line *end = table->lines + table->count;
    bool any_values = false;
    for (const csv_line *l = table->lines; l < end; l++) {
        any_values |= l->values > 0;
    }
    for (const csv_line *l = table->lines; l < end; l++) {
        size_t width = l->record.count;
        size_t agreeing = 0;
        size_t used = 0;
        if (width == table->width || (any_values && l->values == 0)) {
            continue;
        }
        for (const csv_line *other = table->lines; other < end; other++) {
            bool agrees = other->record.count == width;
            agreeing += agrees;
            used =
                max_size(used, agrees && (other->values || !any_values) ? other->record.used : 0);
        }
        if (agreeing + (width == vector_size) > table->agreeing) {
            table->width = width;
            table->agreeing = agreeing;
            table->used = used;
        }
    }
}

static bool names_id(const import_plan *plan, span text) {
    const char *asked = plan->options.id_column;
    return csv_is_one_of(text, ID_NAMES) ||
           (asked && *asked && !is_value(text) && span_equals(text, span_of(asked)));
}

static bool has_id_name(const import_plan *plan, const csv_line *l) {
    for (size_t at = 0; at < l->record.used; at++) {
        if (names_id(plan, cell_at(l, at))) {
            return true;
        }
    }
    return false;
}

static bool names_id_or_vector(const import_plan *plan, const csv_table *table, const csv_line *l) {
    const csv_line *end = table->lines + table->count;
    for (size_t at = 0; at < l->record.used && l + 1 < end; at++) {
        bool is_id = l->record.used > 1 && names_id(plan, cell_at(l, at));
        for (const csv_line *row = l + 1; is_id && row < end; row++) {
            is_id = is_value(cell_at(row, at));
        }
        if (is_id || (csv_is_one_of(cell_at(l, at), VECTOR_NAMES) &&
                      csv_list_length(cell_at(l + 1, at), '.') > 1)) {
            return true;
        }
    }
    return false;
}

/* Columns in which `below` has a value, and `l` has one too or, with `like` false, has none. */
static size_t count_above_values(const csv_line *l, const csv_line *below, bool like) {
    size_t count = 0;
    for (size_t at = 0; at < l->record.used; at++) {
        count += is_value(cell_at(below, at)) && is_value(cell_at(l, at)) == like;
    }
    return count;
}

static bool fits(const csv_table *table, const csv_line *l) {
    return l->record.used >= table->used && l->record.used <= table->width;
}

/* A row that is cut short, has another delimiter or stands above the header is still a row. */
static bool could_be_row(const import_plan *plan, const csv_table *table, const csv_line *l) {
    if (l->has_only_gaps || has_id_name(plan, l)) {
        return true;
    }
    size_t first = 0;
    while (cell_at(l, first).size == 0) {
        first++;
    }
    span text = cell_at(l, first);
    const csv_line *last = &table->lines[table->count - 1];
    return !span_starts_with(text, "#") &&
           (is_value(text) || csv_classify(text, '.') == CELL_GAP || 2 * l->values > l->filled ||
            csv_list_length(text, '.') > 0 ||
            (fits(table, l) && count_above_values(l, last, true) > 0));
}

/* Rows of a vector are mostly numbers, which a title is not. But any text can be a row of a merge,
 * and the "title" its header: there the table must show itself in some other way. */
static bool is_set_apart(const import_plan *plan, const csv_table *table) {
    const csv_line *top = &table->lines[table->top];
    size_t named = table->top + 1 < table->count ? count_above_values(top, top + 1, false) : 0;
    bool is_padded = top[-1].record.count == table->width;
    return !plan->is_merge || plan->is_vector_named || table->is_named || top->follows_blank ||
           span_starts_with(cell_at(top - 1, 0), "# ") || named + is_padded > 1;
}

/* Above a line that names the id, `Labels, spring 2024` is a title, but `language,name` may be the
 * header of a row that has the language `id`. */
static bool could_be_header(const csv_table *table, const csv_line *l) {
    bool has_phrase = false;
    for (size_t at = 0; at < l->record.used; at++) {
        has_phrase |= memchr(cell_at(l, at).data, ' ', cell_at(l, at).size) != NULL;
    }
    return fits(table, l) && l->values == 0 && 2 * l->filled >= l[1].filled && !has_phrase &&
           !l[1].follows_blank;
}

static void find_top(const import_plan *plan, csv_table *table) {
    const csv_line *lines = table->lines;
    size_t last = plan->options.has_skip_rows ? 0 : min_size(table->count - 1, MOST_TITLE_LINES);
    size_t at = 0;
    while (at < last && (lines[at].values > 0 || !names_id_or_vector(plan, table, &lines[at]))) {
        at++;
    }
    if (at == last) {
        for (at = 0; at < last; at++) {
            bool is_sparse = lines[at].values == 0 && 2 * lines[at].filled < lines[at + 1].filled;
            if (fits(table, &lines[at]) && !is_sparse) {
                break;
            }
        }
    }
    table->top = at;
    table->is_named = names_id_or_vector(plan, table, &lines[at]);
    table->may_start_at_top = at == 0 || is_set_apart(plan, table);
    while (at-- > 0) {
        table->may_start_at_top &= !could_be_row(plan, table, &lines[at]) &&
                                   (table->used == 1 || !could_be_header(table, &lines[at]));
    }
}

status csv_find_table(task *t, const import_plan *plan, text_stream stream, csv_dialect dialect,
                      csv_table *out) {
    size_t size = plan->chosen ? plan->chosen->size : 0;
    csv_record record = {.capacity = min_size(size + MOST_OTHER_COLUMNS, stream.rest.size + 1)};
    *out = (csv_table){0};
    TRY(TASK_RESERVE(t, record.cells, record.capacity));
    TRY(TASK_NEW(t, out->lines, MOST_LINES));
    while (out->count < MOST_LINES && csv_split(&stream, dialect, &record) == CSV_RECORD &&
           record.count <= record.capacity) {
        if (record.used == 0) {
            out->lines[out->count].follows_blank = true;
        } else {
            TRY(keep_line(t, &record, &out->lines[out->count++]));
        }
    }
    if (out->count > 0) {
        find_width(out, size);
        find_top(plan, out);
    }
    return STATUS_OK;
}

/* The longest run of cells that count up by one from 0 or 1, as pandas names columns. */
static size_t counting_run(const csv_line *l) {
    size_t longest = 0;
    uint64_t value = 0;
    for (size_t at = 0, run = 0; at < l->record.used; at++) {
        uint64_t next = value + 1;
        bool is_whole = number_read_u64(cell_at(l, at), &value);
        run = !is_whole ? 0 : run > 0 && value == next ? run + 1 : value <= 1;
        longest = max_size(longest, run);
    }
    return longest;
}

/* Whether a line below `l` has an integer or, with `same`, the very cells of `l`. */
static bool is_echoed(const csv_table *table, const csv_line *l, bool same) {
    for (const csv_line *row = l + 1; row < table->lines + table->count; row++) {
        size_t found = 0;
        for (size_t at = 0; at < row->record.used; at++) {
            found += same ? span_equals(cell_at(row, at), cell_at(l, at))
                          : csv_classify_loosely(cell_at(row, at)) == CELL_INTEGER;
        }
        if (same ? found == l->record.used : found > 0) {
            return true;
        }
    }
    return false;
}

/* Whether the line below `l` may be the real header, which in a merge would shift every id: `l`
 * reads like a remark, or that line is the only word in a column of numbers. */
static bool may_be_title(const csv_table *table, const csv_line *l) {
    const csv_line *end = table->lines + table->count;
    if (end - l < 3 || l[1].values > 0 || l[1].has_only_gaps) {
        return false;
    }
    span name = cell_at(l, 0);
    bool found = l->record.used == 1 &&
                 (span_starts_with(name, "# ") || memmem(name.data, name.size, ": ", 2));
    bool is_telling = end - l >= 5 || (l->record.used == 1 && memchr(name.data, ' ', name.size));
    for (size_t at = 0; is_telling && !found && at < l->record.used; at++) {
        found = csv_classify(cell_at(l + 1, at), '.') == CELL_TEXT;
        for (const csv_line *row = l + 2; found && row < end; row++) {
            found = is_value(cell_at(row, at));
        }
    }
    return found;
}

status csv_find_header(task *t, const import_plan *plan, const csv_table *table, bool *out) {
    const csv_line *l = &table->lines[table->top];
    bool is_in_doubt = false;
    if (plan->options.header != ANSWER_UNSAID) {
        *out = plan->options.header == ANSWER_YES;
    } else if (l->values == 0) {
        *out = !l->has_only_gaps;
        for (size_t at = 0; at < l->record.used; at++) {
            *out &= csv_list_length(cell_at(l, at), '.') == 0;
        }
        is_in_doubt = *out && !has_id_name(plan, l) && is_echoed(table, l, true);
        if (plan->is_merge && !plan->options.has_skip_rows && !has_id_name(plan, l) &&
            may_be_title(table, l)) {
            return fail(t, STATUS_INVALID,
                        "line %zu could be the header or a title above it: say header=true if it "
                        "is the header, or how many lines to pass over with skip_rows",
                        l->record.line);
        }
    } else {
        size_t run = counting_run(l);
        bool counts = run >= max_size(plan->chosen ? plan->chosen->size : 0, 1) &&
                      table->top + 1 < table->count;
        *out = has_id_name(plan, l) || (counts && count_above_values(l, l + 1, false) > 0);
        if (!*out && counts && run > 1 && run == l->filled &&
            span_equals(cell_at(l, 0), span_of("0"))) {
            *out = run > 2 && !is_echoed(table, l, false);
            is_in_doubt = !*out;
        }
    }
    return is_in_doubt ? fail(t, STATUS_INVALID,
                              "line %zu could be the names of the columns or a row of data: say "
                              "header=true or header=false",
                              l->record.line)
                       : STATUS_OK;
}
