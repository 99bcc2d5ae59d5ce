/* A table is found by its data: rows with numbers in them, of one width. What stands above them is
 * a header if it is as wide, and otherwise a title. */
#include "server/formats/import/csv_sample.h"

#include "core/json/number.h"
#include "core/json/text.h"

enum {
    MOST_RECORDS = 1000,
    FEWEST_LINES = 24,
    LARGEST_SAMPLE = 8 << 20,
    MOST_OTHER_COLUMNS = 65536 /* beside the vector's */
};

/* On a draw the earlier wins: commas and spaces also turn up inside cells. */
#define DELIMITERS "\t;|, "

typedef struct {
    csv_record record;
    size_t filled, values; /* cells that are not empty; numbers, lists and UUIDs among them */
    bool has_only_gaps;    /* which makes it a row of data */
} line;

typedef struct {
    char delimiter;
    line *lines; /* none is blank */
    size_t count;
    size_t width, score; /* the commonest number of cells, and how well that fits */
} reading;

cell_kind csv_classify_loosely(span text) {
    cell_kind kind = csv_classify(text, '.');
    return kind == CELL_TEXT && csv_classify(text, ',') == CELL_REAL ? CELL_REAL : kind;
}

static bool is_value(cell_kind kind) {
    return kind == CELL_INTEGER || kind == CELL_REAL || kind == CELL_LIST || kind == CELL_UUID;
}

static status keep_line(task *t, const csv_record *record, line *out) {
    *out = (line){.record = *record, .has_only_gaps = true};
    TRY(TASK_RESERVE(t, out->record.cells, record->count));
    memcpy(out->record.cells, record->cells, record->count * sizeof *record->cells);
    for (size_t i = 0; i < record->used; i++) {
        span text = record->cells[i].text;
        cell_kind kind = record->count > 1 ? csv_classify_loosely(text) : csv_classify(text, '.');
        out->filled += text.size > 0;
        out->values += is_value(kind);
        out->has_only_gaps &= kind == CELL_GAP;
    }
    return STATUS_OK;
}

static void choose_width(reading *r, size_t vector_size) {
    bool any_values = false;
    for (size_t i = 0; i < r->count; i++) {
        any_values |= r->lines[i].values > 0;
    }
    for (size_t i = 0; i < r->count; i++) {
        size_t width = r->lines[i].record.count;
        if (width == r->width || (any_values && r->lines[i].values == 0)) {
            continue;
        }
        size_t score = width == vector_size;
        for (size_t k = 0; k < r->count; k++) {
            score += r->lines[k].record.count == width ? 2 : 0;
        }
        if (score > r->score) {
            r->width = width;
            r->score = score;
        }
    }
}

static size_t vector_size_of(const import_plan *plan) {
    return plan->chosen ? plan->chosen->size : 0;
}

/* Works on a copy of the stream, and so within its window. Faults are left to the real reading. */
static status read_lines(task *t, const import_plan *plan, text_stream stream, reading *r) {
    size_t widest = vector_size_of(plan) + MOST_OTHER_COLUMNS;
    csv_record record = {.capacity = min_size(widest, stream.rest.size + 1)};
    TRY(TASK_RESERVE(t, record.cells, record.capacity));
    TRY(TASK_RESERVE(t, r->lines, MOST_RECORDS));
    while (r->count < MOST_RECORDS && csv_split(&stream, r->delimiter, &record) == CSV_RECORD &&
           record.count <= record.capacity) {
        if (record.used > 0) {
            TRY(keep_line(t, &record, &r->lines[r->count++]));
        }
    }
    choose_width(r, vector_size_of(plan));
    return STATUS_OK;
}

static status guess_delimiter(task *t, const import_plan *plan, const text_stream *stream,
                              char *out) {
    size_t best = 0;
    *out = ',';
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        task_mark mark = task_take_mark(t);
        reading r = {.delimiter = *delimiter};
        TRY(read_lines(t, plan, *stream, &r));
        if (r.width > 1 && r.score / 2 > best) {
            best = r.score / 2;
            *out = *delimiter;
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status skip_line(task *t, text_stream *stream) {
    for (;;) {
        const char *end = stream->rest.data + stream->rest.size;
        const char *at = text_find(stream->rest.data, end, '\n');
        if (!text_may_continue(stream, at)) {
            stream->rest = span_between(at + text_break_length(at, end), end);
            stream->line++;
            return STATUS_OK;
        }
        TRY(text_stream_extend(t, stream));
    }
}

static status skip_asked_lines(task *t, const char *asked, text_stream *stream) {
    uint64_t count = 0;
    if (asked && !number_read_u64(span_of(asked), &count)) {
        return fail(t, STATUS_INVALID, "skip_rows: expected a whole number, got %s",
                    excerpt_of(span_of(asked)).text);
    }
    while (stream->line <= count && (stream->rest.size > 0 || !stream->is_last)) {
        TRY(skip_line(t, stream));
    }
    return STATUS_OK;
}

/* Wide rows need a larger window than usual. */
static status widen_window(task *t, text_stream *stream) {
    while (!stream->is_last) {
        text_stream copy = *stream;
        csv_record record = {0};
        size_t lines = 0;
        while (lines < FEWEST_LINES && csv_split(&copy, '\t', &record) == CSV_RECORD) {
            lines += record.used > 0;
        }
        if (lines == FEWEST_LINES || (lines > 1 && stream->rest.size >= LARGEST_SAMPLE)) {
            break;
        }
        TRY(text_stream_extend(t, stream));
    }
    return STATUS_OK;
}

static status choose_delimiter(task *t, const import_plan *plan, text_stream *stream, char *out) {
    const char *asked = plan->text.delimiter;
    *out = '\0';
    /* Excel's own way of naming the delimiter. */
    if (span_starts_with(stream->rest, "sep=") && stream->rest.size > 5 && stream->rest.data[4] &&
        strchr(DELIMITERS, stream->rest.data[4]) && strchr("\r\n", stream->rest.data[5])) {
        *out = stream->rest.data[4];
        TRY(skip_line(t, stream));
    }
    TRY(widen_window(t, stream));
    if (!asked) {
        return *out ? STATUS_OK : guess_delimiter(t, plan, stream, out);
    }
    static const char *const names[] = {"tab", "semicolon", "pipe", "comma", "space"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(asked, names[i]) == 0 || (asked[0] == DELIMITERS[i] && !asked[1])) {
            *out = DELIMITERS[i];
            return STATUS_OK;
        }
    }
    return fail(t, STATUS_INVALID,
                "delimiter: expected comma, semicolon, tab, pipe or space, got %s",
                excerpt_of(span_of(asked)).text);
}

static bool has_cell_named(const line *l, const char *names) {
    for (size_t i = 0; i < l->record.used; i++) {
        if (csv_is_one_of(l->record.cells[i].text, names)) {
            return true;
        }
    }
    return false;
}

/* The longest run of cells that count up by one from 0 or 1, as pandas names columns. */
static size_t counting_run(const csv_record *record) {
    size_t longest = 0;
    size_t run = 0;
    uint64_t next = 0;
    for (size_t i = 0; i < record->used; i++) {
        uint64_t value = 0;
        bool is_whole = number_read_u64(record->cells[i].text, &value);
        run = !is_whole ? 0 : run > 0 && value == next ? run + 1 : value <= 1;
        next = value + 1;
        longest = max_size(longest, run);
    }
    return longest;
}

/* Whether a cell that holds no value stands above one that does. */
static bool names_a_value(const line *l, const line *below) {
    for (size_t i = 0; i < min_size(l->record.used, below->record.used); i++) {
        if (!is_value(csv_classify_loosely(l->record.cells[i].text)) &&
            is_value(csv_classify_loosely(below->record.cells[i].text))) {
            return true;
        }
    }
    return false;
}

static bool has_only_reals(const reading *r, size_t first) {
    for (size_t i = first; i < r->count; i++) {
        for (size_t k = 0; k < r->lines[i].record.used; k++) {
            if (csv_classify_loosely(r->lines[i].record.cells[k].text) == CELL_INTEGER) {
                return false;
            }
        }
    }
    return first < r->count;
}

/* Decides on the table's first line when it has numbers in it. */
static status is_numbered_header(task *t, const reading *r, size_t at, size_t size, bool *out) {
    const line *l = &r->lines[at];
    size_t run = counting_run(&l->record);
    bool counts = run >= max_size(size, 1) && at + 1 < r->count;
    *out = (l->values < l->filled && has_cell_named(l, ID_NAMES)) ||
           (counts && names_a_value(l, l + 1));
    if (*out || !counts || run != l->filled || run < 2 ||
        !span_equals(l->record.cells[0].text, span_of("0"))) {
        return STATUS_OK;
    }
    *out = run > 2 && has_only_reals(r, at + 1);
    return *out ? STATUS_OK
                : fail(t, STATUS_INVALID,
                       "line %zu: 0, 1, ... could be the names of the columns or a row of data: "
                       "say header=true or header=false",
                       l->record.line);
}

static size_t used_width(const reading *r) {
    size_t used = 0;
    for (size_t i = 0; i < r->count; i++) {
        const line *l = &r->lines[i];
        used = l->record.count == r->width && l->values > 0 ? max_size(used, l->record.used) : used;
    }
    return used ? used : r->width;
}

static bool is_title(const reading *r, size_t at, size_t used) {
    const line *l = &r->lines[at];
    bool is_last = at + 1 == r->count;
    bool fits = l->record.used >= used && l->record.used <= r->width;
    bool starts_with_text = csv_classify_loosely(l->record.cells[0].text) == CELL_TEXT;
    if (is_last || l->has_only_gaps || (has_cell_named(l, ID_NAMES) && (fits || l[1].values > 0))) {
        return false;
    }
    if (l[1].values < l[1].filled && l[1].record.used > 1 && has_cell_named(l + 1, ID_NAMES)) {
        return starts_with_text;
    }
    if (l->values > 0) {
        return starts_with_text && !fits && 2 * l->values <= l->filled;
    }
    bool is_sparse = 2 * l->filled <= used && (starts_with_text || l->filled + 1 < used);
    return !fits || is_sparse || (used == 1 && l[1].values == 0);
}

static status find_table(task *t, const import_plan *plan, const reading *r, size_t *top,
                         bool *has_header) {
    size_t used = used_width(r);
    while (!plan->text.skip_rows && is_title(r, *top, used)) {
        ++*top;
    }
    const char *asked = plan->text.header;
    if (asked) {
        *has_header = csv_is_one_of(span_of(asked), "true");
        return *has_header || csv_is_one_of(span_of(asked), "false")
                   ? STATUS_OK
                   : fail(t, STATUS_INVALID, "header: expected true or false, got %s",
                          excerpt_of(span_of(asked)).text);
    }
    const line *l = &r->lines[*top];
    if (l->values > 0) {
        return is_numbered_header(t, r, *top, vector_size_of(plan), has_header);
    }
    *has_header = !l->has_only_gaps;
    for (size_t i = 0; i < l->record.used; i++) {
        /* A vector without brackets is no column's name. */
        *has_header &= csv_list_length(l->record.cells[i].text, '.') == 0;
    }
    return STATUS_OK;
}

/* Reading on for real gives the reason why the sample has no rows. */
static status refuse_empty_sample(task *t, text_stream *stream, const csv_sample *sample) {
    csv_record record = {0};
    TRY(csv_next_record(t, stream, sample->delimiter, &record));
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

status csv_take_sample(task *t, const import_plan *plan, text_stream *stream, csv_sample *out) {
    reading r = {0};
    TRY(skip_asked_lines(t, plan->text.skip_rows, stream));
    TRY(choose_delimiter(t, plan, stream, &r.delimiter));
    TRY(read_lines(t, plan, *stream, &r));
    *out = (csv_sample){.delimiter = r.delimiter};
    if (r.count == 0) {
        return refuse_empty_sample(t, stream, out);
    }
    size_t top = 0;
    bool has_header = false;
    TRY(find_table(t, plan, &r, &top, &has_header));
    out->header = has_header ? &r.lines[top].record : NULL;
    out->width = has_header ? out->header->used : used_width(&r);
    out->top_line = r.lines[top].record.line;

    csv_record *rows = NULL;
    TRY(TASK_RESERVE(t, rows, r.count));
    out->rows = rows;
    for (size_t i = top + has_header; i < r.count; i++) {
        TRY(csv_check_width(t, out, &r.lines[i].record));
        rows[out->row_count++] = r.lines[i].record;
    }
    csv_record passed = {0};
    for (size_t i = 0; i < top + has_header; i++) {
        TRY(csv_next_record(t, stream, r.delimiter, &passed));
    }
    return out->row_count > 0 ? STATUS_OK : refuse_empty_sample(t, stream, out);
}

status csv_check_width(task *t, const csv_sample *sample, const csv_record *record) {
    if (record->count >= sample->width && record->used <= sample->width) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "line %zu: expected %zu cells parted by `%c` as in %s, got %zu",
                record->line, sample->width, sample->delimiter,
                sample->header ? "the header" : "the other rows",
                record->count < sample->width ? record->count : record->used);
}
