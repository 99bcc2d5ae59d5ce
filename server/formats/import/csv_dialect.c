/* Chooses the delimiter, and holds every row to the table that it gives. */
#include "core/json/text.h"
#include "server/formats/import/csv_table.h"

/* On a draw the earlier wins: commas and spaces also turn up inside cells. */
#define DELIMITERS "\t;|, "

/* Whether at least half of the lines from the top down have the table's shape, and so many values.
 */
static bool mostly_holds(const csv_table *table, size_t values) {
    ptrdiff_t rows = 0;
    for (const csv_record *line = table->top; line < table->end; line++) {
        rows += line->count == table->cells && csv_count_across(line, CELL_VALUE) >= values;
    }
    return 2 * rows >= table->end - table->top;
}

/* A merge may be one column of text that has spaces or semicolons in it. Its header then has none,
 * or its lines split unevenly; and words between spaces are no table at all. */
static bool splits_a_merge(const csv_table *table) {
    const csv_record *first = table->rows;
    if (table->dialect.delimiter == ' ') {
        return table->is_named ||
               ((table->has_title || table->top == first) && mostly_holds(table, 2));
    }
    if (first->count > 1) {
        return first + 1 == table->end || first[1].count > 1 || table->agreeing > 1;
    }
    return table->has_title || table->is_named ||
           (table->agreeing > 1 && table->top + table->agreeing == table->end);
}

/* The one that gives most lines the same width. With none, the file is one column. A header
 * that names all of a model's features settles it. */
static status guess_delimiter(task *t, const import_plan *plan, const text_stream *stream,
                              csv_dialect *dialect) {
    size_t best = 0;
    dialect->delimiter = ',';
    for (const char *at = DELIMITERS; *at; at++) {
        task_mark mark = task_take_mark(t);
        csv_table table;
        TRY(csv_find_table(t, plan, *stream, (csv_dialect){*at, dialect->has_quotes}, &table));
        size_t named = table.top < table.end ? csv_count_features(plan, table.top) : 0;
        if (named > 0 && named >= plan->chosen->size && table.top->used <= table.cells &&
            (table.cells > 1 || table.top == table.rows)) {
            dialect->delimiter = *at;
            return STATUS_OK;
        }
        size_t score =
            table.cells < 2 ? 0 : table.agreeing * (*at == ' ' && !table.is_named ? 1 : 2);
        if (score > best && (!plan->is_merge || splits_a_merge(&table))) {
            best = score;
            dialect->delimiter = *at;
        } else if (score > 0 && best == 0 && *at == ' ' &&
                   mostly_holds(&table, table.top == table.rows ? 1 : 2)) {
            return fail(t, STATUS_INVALID,
                        "line %zu could name one column or several: say delimiter=comma for one, "
                        "or delimiter=space",
                        table.rows->line);
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status choose_dialect(task *t, const import_plan *plan, text_stream *stream,
                             csv_dialect *out) {
    *out = (csv_dialect){plan->options.delimiter, plan->options.quotes != ANSWER_NO};
    /* Excel's own way of naming the delimiter. */
    span start = stream->rest;
    if (span_starts_with(start, "sep=") && start.size > 5 && start.data[4] &&
        strchr(DELIMITERS, start.data[4]) && strchr("\r\n", start.data[5])) {
        out->delimiter = out->delimiter ? out->delimiter : start.data[4];
        TRY(text_take_line(t, stream, &start));
    }
    TRY(text_stream_widen(t, stream));
    return out->delimiter ? STATUS_OK : guess_delimiter(t, plan, stream, out);
}

static status take_rows(task *t, const import_plan *plan, text_stream *stream, csv_table *table) {
    bool has_header = false;
    TRY(table->top < table->end ? csv_find_header(t, plan, table, &has_header) : STATUS_OK);
    csv_record passed = {0};
    for (; table->rows < table->top + has_header; table->rows++) {
        TRY(csv_next_record(t, stream, table->dialect, &passed));
    }
    if (table->rows == table->end) {
        /* Reading on for real finds an open quote, for one. */
        TRY(csv_next_record(t, stream, table->dialect, &passed));
        return fail(t, STATUS_INVALID,
                    passed.used > 0
                        ? "the first row is too wide, or too far from the top"
                        : "the file has no rows (curl -d drops line breaks: use --data-binary)");
    }
    table->top_line = table->top->line;
    table->header = has_header ? table->top : NULL;
    table->width = has_header ? table->top->used : table->width;
    for (const csv_record *row = table->rows; row < table->end; row++) {
        TRY(csv_check_row(t, plan, table, row));
    }
    return STATUS_OK;
}

status csv_open_table(task *t, const import_plan *plan, text_stream *stream, csv_table *out) {
    csv_dialect dialect;
    TRY(choose_dialect(t, plan, stream, &dialect));
    TRY(csv_find_table(t, plan, *stream, dialect, out));
    if (out->has_title || out->top == out->rows) {
        return take_rows(t, plan, stream, out);
    }
    /* The lines above the top are kept, and so are likely to be refused. */
    size_t line = out->top->line;
    out->top = out->rows;
    status taken = out->is_named ? fail(t, STATUS_INVALID,
                                        "line %zu looks like the header, but what is above it "
                                        "could be data: to keep that, say skip_rows=0",
                                        line)
                                 : take_rows(t, plan, stream, out);
    if (taken == STATUS_INVALID) {
        task_describe(t, "%s; to start the table at line %zu, say skip_rows=%zu%s", t->message,
                      line, line - 1,
                      out->width > 1 ? "" : ", and for one column, name another delimiter");
    }
    return taken;
}

/* Two quotes that are only text, such as ditto or inch marks, look like one cell with whole rows
 * inside. Between tabs or spaces that is likely, since many writers do not quote there. */
static bool may_hold_rows(const csv_table *table, span text) {
    const char edges[] = {table->dialect.delimiter, '\r', '\n'};
    const char *end = text.data + text.size;
    size_t cells = 1;
    for (const char *at = text.data; at < end; at++) {
        cells += *at == edges[0];
    }
    return cells >= table->width && text_find(text.data, end, '\n') < end &&
           ((memchr(edges, text.data[0], sizeof edges) && memchr(edges, end[-1], sizeof edges)) ||
            (table->width > 1 && strchr("\t ", edges[0])));
}

status csv_check_row(task *t, const import_plan *plan, const csv_table *table,
                     const csv_record *row) {
    bool is_suspect = row->has_breaks && plan->options.quotes == ANSWER_UNSAID;
    for (size_t at = 0; is_suspect && at < min_size(row->used, table->width); at++) {
        if (may_hold_rows(table, row->cells[at].text)) {
            return fail(t, STATUS_INVALID,
                        "line %zu: the quote in column %zu runs on over what look like rows: say "
                        "quotes=false if quotes are plain text in this file, or quotes=true",
                        row->line, at + 1);
        }
    }
    if (row->count >= table->width && row->used <= table->width) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "line %zu: expected %zu cell%s with delimiter=%s, got %zu",
                row->line, table->width, table->width == 1 ? "" : "s",
                delimiter_name(table->dialect.delimiter),
                row->count < table->width ? row->count : row->used);
}
