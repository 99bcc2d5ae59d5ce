#include "server/formats/import/csv_record.h"

#include "core/json/digits.h"
#include "core/json/text.h"

typedef struct {
    const char *at, *end;
    char delimiter;
    bool has_quotes;
    size_t inner_breaks;
} splitter;

static inline bool is_padding(char c, char delimiter) {
    return (c == ' ' || c == '\t') && c != delimiter;
}

static inline const char *skip_padding(const splitter *s, const char *at) {
    while (at < s->end && is_padding(*at, s->delimiter)) {
        at++;
    }
    return at;
}

static bool ends_cell(const splitter *s, const char *at) {
    return at == s->end || *at == s->delimiter || *at == '\n' || *at == '\r';
}

static csv_outcome split_quoted(splitter *s, csv_cell *cell) {
    const char *start = s->at + 1;
    const char *at = start;
    size_t breaks = 0;
    while ((at = text_find(at, s->end, '"')) < s->end) {
        if (*at != '"') {
            at += text_break_length(at, s->end);
            breaks++;
        } else if (s->end - at > 1 && at[1] == '"') {
            at += 2;
            cell->has_doubled_quotes = true;
        } else if (ends_cell(s, skip_padding(s, at + 1))) {
            cell->text = span_between(start, at);
            s->at = skip_padding(s, at + 1);
            s->inner_breaks += breaks;
            return CSV_RECORD;
        } else {
            return CSV_STRAY_QUOTE;
        }
    }
    return CSV_OPEN_QUOTE;
}

/* The end of a bracketed list that fills the cell, or NULL. */
static const char *find_list_end(const splitter *s) {
    const char *at = s->at + 1;
    while (at < s->end && (is_digit(*at) || (*at && strchr("., ;-+eE", *at)))) {
        at++;
    }
    return at < s->end && *at == ']' && ends_cell(s, skip_padding(s, at + 1)) ? at + 1 : NULL;
}

static inline csv_outcome split_cell(splitter *s, csv_cell *cell) {
    while (s->at < s->end && (*s->at == ' ' || is_padding(*s->at, s->delimiter))) {
        s->at++;
    }
    const char *start = s->at;
    char first = start < s->end ? *start : '\0';
    if (first == '"' && s->has_quotes) {
        csv_outcome outcome = split_quoted(s, cell);
        /* Many writers of tab-separated text do not quote, and leave quotes as they are. */
        if (outcome != CSV_STRAY_QUOTE || s->delimiter != '\t') {
            return outcome;
        }
    }
    const char *list_end = first == '[' ? find_list_end(s) : NULL;
    const char *end = s->at = text_find(list_end ? list_end : start, s->end, s->delimiter);
    while (end > start && is_padding(end[-1], s->delimiter)) {
        end--;
    }
    *cell = (csv_cell){.text = span_between(start, end)};
    return CSV_RECORD;
}

csv_outcome csv_split(text_stream *stream, csv_dialect dialect, csv_record *record) {
    char delimiter = dialect.delimiter;
    splitter s = {stream->rest.data, stream->rest.data + stream->rest.size, delimiter,
                  dialect.has_quotes, 0};
    size_t count = 0;
    size_t used = 0;
    record->count = record->used = 0;
    record->line = stream->line;
    if (s.at == s.end) {
        return stream->is_last ? CSV_END : CSV_NEEDS_MORE;
    }
    for (;; s.at++) {
        csv_cell cell = {.text = {s.at, 0}};
        csv_outcome outcome = split_cell(&s, &cell);
        if (outcome != CSV_RECORD) {
            return outcome == CSV_OPEN_QUOTE && !stream->is_last ? CSV_NEEDS_MORE : outcome;
        }
        if (count < record->capacity) {
            record->cells[count] = cell;
        }
        count++;
        used = cell.text.size > 0 ? count : used;
        if (s.at == s.end || *s.at != delimiter) {
            break;
        }
    }
    if (text_may_continue(stream, s.at)) {
        return CSV_NEEDS_MORE;
    }
    record->count = delimiter == ' ' ? used : count;
    record->used = used;
    record->has_breaks = s.inner_breaks > 0;
    stream->rest = span_between(s.at + text_break_length(s.at, s.end), s.end);
    stream->line += 1 + s.inner_breaks;
    return CSV_RECORD;
}

status csv_next_record(task *t, text_stream *stream, csv_dialect dialect, csv_record *record) {
    record->empty_row_line = 0;
    for (;;) {
        csv_outcome outcome = csv_split(stream, dialect, record);
        if (outcome == CSV_OPEN_QUOTE && stream->source.is_partial) {
            return STATUS_OK;
        }
        if (outcome == CSV_OPEN_QUOTE || outcome == CSV_STRAY_QUOTE) {
            return fail(t, STATUS_INVALID,
                        "line %zu: %s; if quotes are plain text, say quotes=false", record->line,
                        outcome == CSV_OPEN_QUOTE
                            ? "a quote is never closed"
                            : "text follows a closing quote: inside quotes, write a quote twice");
        }
        if (outcome == CSV_NEEDS_MORE) {
            TRY(text_stream_extend(t, stream));
        } else if (outcome == CSV_END || record->used > 0) {
            return STATUS_OK;
        } else if (record->count >= record->capacity && record->empty_row_line == 0) {
            record->empty_row_line = record->line;
        }
    }
}

status csv_cell_text(task *t, csv_cell cell, span *out) {
    *out = cell.text;
    if (!cell.has_doubled_quotes) {
        return STATUS_OK;
    }
    char *text = NULL;
    TRY(TASK_RESERVE(t, text, cell.text.size));
    size_t size = 0;
    for (size_t i = 0; i < cell.text.size; i += 1 + (cell.text.data[i] == '"')) {
        text[size++] = cell.text.data[i];
    }
    *out = (span){text, size};
    return STATUS_OK;
}
