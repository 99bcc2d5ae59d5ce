/* The text format of word2vec, fastText and GloVe: on each line a token, and then its values. The
 * first two begin with a line of sizes, `ROWS VALUES`. Nothing is quoted, and a few of GloVe's
 * tokens hold spaces, so a line is read from its end. */
#include <ctype.h>
#include <inttypes.h>

#include "core/json/number.h"
#include "core/json/text.h"
#include "server/formats/import/reader.h"
#include "server/formats/import/text_stream.h"

typedef struct {
    const import_plan *plan;
    text_stream stream;
    json_writer payload;
    span first; /* a line that was looked at, and is still to be read */
    bool has_sizes;
    uint64_t promised_rows, promised_size, rows;
} words_reader;

/* Moves the last word out of the line, and drops the blanks before it. */
static span take_last_word(span *line) {
    const char *end = line->data + line->size;
    const char *start = end;
    while (start > line->data && start[-1] != ' ' && start[-1] != '\t') {
        start--;
    }
    line->size = (size_t)(start - line->data);
    while (line->size > 0 && isblank((unsigned char)line->data[line->size - 1])) {
        line->size--;
    }
    return span_between(start, end);
}

static bool read_number(span word, number_kind kind, void *cell) {
    const char *end = word.data + word.size;
    return number_read(word.data, end, '.', kind, cell) == end;
}

/* The numbers at the line's end. The first word is the token, even if it is a number. */
static size_t count_values(span line) {
    size_t count = 0;
    while (read_number(take_last_word(&line), NUMBERS_DOUBLE_OR_GAP, &(double){0}) && line.size) {
        count++;
    }
    return count;
}

static status read_sizes(task *t, words_reader *reader) {
    const import_plan *plan = reader->plan;
    const file_options *options = &plan->options;
    TRY(text_stream_open(t, &plan->source, options->encoding, options->skip_rows, &reader->stream));
    TRY(text_take_filled_line(t, &reader->stream, &reader->first));
    size_t number = reader->stream.line - 1;
    span line = reader->first;
    reader->has_sizes = options->header != ANSWER_NO &&
                        number_read_u64(take_last_word(&line), &reader->promised_size) &&
                        number_read_u64(take_last_word(&line), &reader->promised_rows) &&
                        line.size == 0;
    if (options->header == ANSWER_YES && !reader->has_sizes) {
        return fail(t, STATUS_INVALID, "line %zu: expected the sizes, such as `400000 300`",
                    number);
    }
    if (reader->has_sizes) {
        TRY(text_take_filled_line(t, &reader->stream, &reader->first));
    }
    return reader->first.size > 0 ? STATUS_OK : fail(t, STATUS_INVALID, "the file has no rows");
}

static status measure_words(task *t, const import_plan *plan, size_t *size) {
    words_reader reader = {.plan = plan};
    TRY(read_sizes(t, &reader));
    *size = reader.has_sizes ? reader.promised_size : count_values(reader.first);
    return STATUS_OK;
}

static status open_words(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    words_reader *reader = NULL;
    TRY(TASK_NEW(t, reader, 1));
    reader->plan = plan;
    TRY(read_sizes(t, reader));
    if (reader->has_sizes && reader->promised_size != plan->chosen->size) {
        return fail(t, STATUS_INVALID,
                    "expected vectors of %zu values, but the line of sizes says %" PRIu64,
                    plan->chosen->size, reader->promised_size);
    }
    TRY(buffer_create(t, &reader->payload.out));
    *state = reader;
    return text_count_lines(t, &plan->source, most_rows);
}

static status refuse_line(task *t, const words_reader *reader, span line, span word) {
    const vector_shape *shape = reader->plan->chosen;
    size_t count = count_values(line);
    if (reader->has_sizes && reader->rows == 0 && count == 0) {
        return fail(t, STATUS_INVALID,
                    "expected numbers as text: save word2vec's binary format with binary=False");
    }
    if (word.size > 0) {
        return fail(t, STATUS_INVALID, "expected %s, got `%s`", number_kind_wording(shape->kind),
                    excerpt_of(word).text);
    }
    return fail(t, STATUS_INVALID, "expected a token and %zu values, got %zu", shape->size, count);
}

static status read_line(task *t, words_reader *reader, span line, import_slice *slice) {
    const vector_shape *shape = reader->plan->chosen;
    import_row *row = slice_add_row(slice, reader->stream.line - 1);
    char *cells = slice_add_vector(reader->plan, slice, shape);
    span token = line;
    for (size_t i = shape->size; i-- > 0;) {
        span word = take_last_word(&token);
        bool is_token = word.data == line.data;
        if (is_token || !read_number(word, shape->kind, cells + i * number_bytes(shape->kind))) {
            return refuse_line(t, reader, line, is_token ? span_of("") : word);
        }
    }
    if (count_values(token) > 0) {
        return refuse_line(t, reader, line, span_of(""));
    }
    TRY(check_utf8(t, token));
    row_payload_begin(&reader->payload);
    json_put_span(json_name(&reader->payload, "word"), token);
    reader->rows++;
    return row_payload_end(t, &reader->payload, row);
}

static status check_row_count(task *t, const words_reader *reader) {
    if (!reader->has_sizes || reader->rows == reader->promised_rows ||
        reader->plan->source.is_partial) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID,
                "the line of sizes says %" PRIu64 " rows, and the file has %" PRIu64
                ": if it was shortened on purpose, pass skip_rows=1",
                reader->promised_rows, reader->rows);
}

static status read_words(task *t, void *state, import_slice *slice) {
    words_reader *reader = state;
    size_t start = reader->stream.offset;
    while (slice_wants_text(slice, reader->stream.offset - start)) {
        span line = reader->first;
        TRY(reader->rows > 0 ? text_take_filled_line(t, &reader->stream, &line) : STATUS_OK);
        if (line.size == 0) {
            return check_row_count(t, reader);
        }
        status outcome = read_line(t, reader, line, slice);
        if (outcome != STATUS_OK) {
            return fail_within(t, outcome, "line %zu", reader->stream.line - 1);
        }
    }
    return STATUS_OK;
}

static status describe_words(task *t, const void *state, document *d) {
    (void)t;
    const words_reader *reader = state;
    document_string(d, d->root, "encoding", reader->stream.encoding);
    document_bool(d, d->root, "header", reader->has_sizes);
    document_u64(d, d->root, "skipped_lines", reader->plan->options.skip_rows);
    return STATUS_OK;
}

const import_format word2vec_import = {.name = "word2vec",
                                       .place_name = "line",
                                       .options = "encoding header skip_rows",
                                       .measure = measure_words,
                                       .open = open_words,
                                       .read = read_words,
                                       .describe = describe_words};
