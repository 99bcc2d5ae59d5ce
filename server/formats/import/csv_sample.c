#include "server/formats/import/csv_sample.h"

#include "core/json/text.h"
#include "server/formats/import/csv_table.h"

enum { FEWEST_LINES = 24, LARGEST_SAMPLE = 8 << 20 };

/* On a draw the earlier wins: commas and spaces also turn up inside cells. */
#define DELIMITERS "\t;|, "

/* Wide rows need a larger window than usual. */
static status widen_window(task *t, text_stream *stream) {
    while (!stream->is_last) {
        text_stream copy = *stream;
        csv_record record = {0};
        size_t lines = 0;
        while (lines < FEWEST_LINES &&
               csv_split(&copy, (csv_dialect){'\t', true}, &record) == CSV_RECORD) {
            lines += record.used > 0;
        }
        if (lines == FEWEST_LINES || (lines > 1 && stream->rest.size >= LARGEST_SAMPLE)) {
            break;
        }
        TRY(text_stream_extend(t, stream));
    }
    return STATUS_OK;
}

/* Whether most rows have the table's width, and so many values. */
static bool mostly_holds(const csv_table *table, size_t values) {
    size_t rows = 0;
    for (size_t i = table->top; i < table->count; i++) {
        rows += table->lines[i].record.count == table->width && table->lines[i].values >= values;
    }
    return 2 * rows >= table->count - table->top;
}

/* A merge may be one column of text that has spaces or semicolons in it. Its header then has none,
 * or its lines split unevenly; and words between spaces are no table at all. */
static bool splits_a_merge(const csv_table *table, char delimiter) {
    if (delimiter == ' ') {
        return table->may_start_at_top && (table->is_named || mostly_holds(table, 2));
    }
    if (table->lines[0].record.count > 1) {
        return table->count == 1 || table->lines[1].record.count > 1 || table->agreeing > 1;
    }
    return table->may_start_at_top || table->is_named ||
           (table->agreeing > 1 && table->agreeing == table->count - table->top);
}

/* The one that gives most lines the same width. With none, the file is one column. */
static status guess_delimiter(task *t, const import_plan *plan, const text_stream *stream,
                              csv_dialect *dialect) {
    size_t best = 0;
    dialect->delimiter = ',';
    for (const char *at = DELIMITERS; *at; at++) {
        task_mark mark = task_take_mark(t);
        csv_table table;
        TRY(csv_find_table(t, plan, *stream, (csv_dialect){*at, dialect->has_quotes}, &table));
        size_t score = table.width < 2 ? 0 : table.agreeing * (*at == ' ' ? 1 : 2);
        if (score > best && (!plan->is_merge || splits_a_merge(&table, *at))) {
            best = score;
            dialect->delimiter = *at;
        } else if (score > 0 && best == 0 && *at == ' ' && table.top == 0 &&
                   mostly_holds(&table, 1)) {
            return fail(t, STATUS_INVALID,
                        "line %zu could name one column or several: say delimiter=comma for one, "
                        "or delimiter=space",
                        table.lines[0].record.line);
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
    TRY(widen_window(t, stream));
    return out->delimiter ? STATUS_OK : guess_delimiter(t, plan, stream, out);
}

/* Reading on for real gives the reason why the sample has no rows. */
static status refuse_empty_sample(task *t, text_stream *stream, const csv_sample *sample) {
    csv_record record = {0};
    TRY(csv_next_record(t, stream, sample->dialect, &record));
    if (record.used > 0) {
        return fail(t, STATUS_INVALID,
                    "line %zu: a first row of %zu cells is too wide, or too far from the top",
                    record.line, record.count);
    }
    if (sample->header) {
        return fail(t, STATUS_INVALID,
                    "line %zu reads as a header, and no rows follow (curl -d drops line breaks: "
                    "use --data-binary)",
                    sample->top_line);
    }
    return fail(t, STATUS_INVALID, "the file has no rows");
}

static status take_rows(task *t, const import_plan *plan, const csv_table *table, csv_sample *out) {
    bool has_header = false;
    TRY(csv_find_header(t, plan, table, &has_header));
    out->header = has_header ? &table->lines[table->top].record : NULL;
    out->width = has_header ? out->header->used : table->used;
    out->top_line = table->lines[table->top].record.line;
    out->has_title = table->top > 0;
    csv_record *rows = NULL;
    TRY(TASK_RESERVE(t, rows, table->count));
    out->rows = rows;
    for (size_t i = table->top + has_header; i < table->count; i++) {
        TRY(csv_check_row(t, plan, out, &table->lines[i].record));
        rows[out->row_count++] = table->lines[i].record;
    }
    return STATUS_OK;
}

status csv_take_sample(task *t, const import_plan *plan, text_stream *stream, csv_sample *out) {
    csv_table table;
    *out = (csv_sample){0};
    TRY(choose_dialect(t, plan, stream, &out->dialect));
    TRY(csv_find_table(t, plan, *stream, out->dialect, &table));
    if (table.count == 0) {
        return refuse_empty_sample(t, stream, out);
    }
    size_t doubtful_lines = table.may_start_at_top ? 0 : table.lines[table.top].record.line - 1;
    if (doubtful_lines > 0 && table.is_named) {
        return fail(t, STATUS_INVALID,
                    "line %zu looks like the header, but what is above it could belong to the "
                    "table: say skip_rows=%zu to start there, or skip_rows=0",
                    doubtful_lines + 1, doubtful_lines);
    }
    table.top = table.may_start_at_top ? table.top : 0;
    status taken = take_rows(t, plan, &table, out);
    if (taken == STATUS_INVALID && doubtful_lines > 0) {
        task_describe(t, "%s; to start the table at line %zu, say skip_rows=%zu%s", t->message,
                      doubtful_lines + 1, doubtful_lines,
                      out->width > 1 ? "" : ", and for one column, name another delimiter");
    }
    TRY(taken);
    for (size_t i = 0; i < table.top + (out->header != NULL); i++) {
        TRY(csv_next_record(t, stream, out->dialect, &(csv_record){0}));
    }
    return out->row_count > 0 ? STATUS_OK : refuse_empty_sample(t, stream, out);
}

/* Two quotes that are only text, such as ditto or inch marks, look like one cell with whole rows
 * inside. Between tabs or spaces that is likely, since many writers do not quote there. */
static bool may_hold_rows(const csv_sample *sample, span text) {
    char delimiter = sample->dialect.delimiter;
    size_t delimiters = 0;
    for (size_t i = 0; i < text.size; i++) {
        delimiters += text.data[i] == delimiter;
    }
    const char *end = text.data + text.size;
    if (delimiters + 1 < sample->width || text_find(text.data, end, '\n') == end) {
        return false;
    }
    const char edges[] = {delimiter, '\r', '\n'};
    return (memchr(edges, text.data[0], sizeof edges) && memchr(edges, end[-1], sizeof edges)) ||
           (sample->width > 1 && (delimiter == '\t' || delimiter == ' '));
}

status csv_check_row(task *t, const import_plan *plan, const csv_sample *sample,
                     const csv_record *record) {
    bool is_suspect = record->has_breaks && plan->options.quotes == ANSWER_UNSAID;
    for (size_t at = 0; is_suspect && at < min_size(record->used, sample->width); at++) {
        if (may_hold_rows(sample, record->cells[at].text)) {
            return fail(t, STATUS_INVALID,
                        "line %zu: the quote in column %zu runs on over what look like rows: say "
                        "quotes=false if quotes are plain text in this file, or quotes=true",
                        record->line, at + 1);
        }
    }
    if (record->count >= sample->width && record->used <= sample->width) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID,
                "line %zu: expected %zu cell%s with delimiter=%s, as in %s, got %zu", record->line,
                sample->width, sample->width == 1 ? "" : "s",
                csv_delimiter_name(sample->dialect.delimiter),
                sample->header ? "the header" : "the other rows",
                record->count < sample->width ? record->count : record->used);
}
