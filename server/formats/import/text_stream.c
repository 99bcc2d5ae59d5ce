#include "server/formats/import/text_stream.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <strings.h>

#include "core/json/digits.h"
#include "core/json/text.h"

enum {
    READ_BYTES = 256 << 10,
    LONGEST_LINE = 64 << 20,
    SAMPLE_LINES = 24,
    SAMPLE_BYTES = 8 << 20,
    MOST_GROWTH = 3 /* bytes of UTF-8 for each byte of another encoding */
};

static const struct {
    const char *name, *mark;
} byte_order_marks[] = {{"utf-8", UTF8_BOM}, {"utf-16le", "\xff\xfe"}, {"utf-16be", "\xfe\xff"}};

static void close_decoder(void *decoder) {
    iconv_close(decoder);
}

static status choose_encoding(task *t, text_stream *stream, const char *asked) {
    char start[4] = {0};
    span text = {start, min_size(stream->source.size, sizeof start)};
    TRY(byte_source_read(t, &stream->source, 0, text.size, start));
    /* Text has no NUL, except as the upper half of an ASCII character in UTF-16. */
    bool is_narrow = text.size < 2 || (start[0] && start[1]);
    stream->encoding = asked ? asked : is_narrow ? "utf-8" : start[0] ? "utf-16le" : "utf-16be";
    for (size_t i = 0; i < COUNT_OF(byte_order_marks); i++) {
        if (span_starts_with(text, byte_order_marks[i].mark)) {
            stream->offset = strlen(byte_order_marks[i].mark);
            stream->encoding = byte_order_marks[i].name;
        }
    }
    return STATUS_OK;
}

static status open_decoder(task *t, text_stream *stream) {
    const char *name = stream->encoding;
    TRY(TASK_RESERVE(t, stream->undecoded, min_size(stream->source.size, READ_BYTES)));
    /* To iconv, an empty name is the locale's, and a slash brings options such as //IGNORE. */
    iconv_t decoder = iconv_open("utf-8", *name && !strchr(name, '/') ? name : "?");
    if ((intptr_t)decoder == -1) {
        return fail(t, errno == EINVAL ? STATUS_INVALID : STATUS_IO,
                    "encoding: cannot decode `%s`; expected a name such as utf-8, utf-16le or "
                    "windows-1252",
                    excerpt_of(span_of(name)).text);
    }
    stream->decoder = decoder;
    return task_defer(t, close_decoder, decoder);
}

status text_stream_open(task *t, const byte_source *source, const char *encoding, size_t skip_lines,
                        text_stream *out) {
    *out = (text_stream){.rest = span_of(""), .line = 1, .source = *source};
    TRY(refuse_foreign_format(t, source, "text"));
    TRY(choose_encoding(t, out, encoding));
    TRY(buffer_create(t, &out->window));
    TRY(strcasecmp(out->encoding, "utf-8") == 0 ? STATUS_OK : open_decoder(t, out));
    TRY(text_stream_extend(t, out));
    while (out->line <= skip_lines && !text_has_ended(out)) {
        TRY(text_take_line(t, out, &(span){0}));
    }
    return STATUS_OK;
}

static status read_more(task *t, text_stream *stream) {
    buffer *window = stream->window;
    size_t bytes = min_size(stream->source.size - stream->offset, READ_BYTES);
    size_t room = stream->decoder ? bytes * MOST_GROWTH : bytes;
    char *out = buffer_room(window, room);
    if (!out) {
        return fail_memory(t);
    }
    char *in = stream->decoder ? stream->undecoded : out;
    TRY(byte_source_read(t, &stream->source, stream->offset, bytes, in));
    size_t left = 0;
    if (stream->decoder) {
        /* A character cut by the end of the read is read again next time. */
        left = bytes;
        if (iconv(stream->decoder, &in, &left, &out, &room) == (size_t)-1 && left == bytes) {
            if (errno != EINVAL || !stream->source.is_partial) {
                return fail(t, STATUS_INVALID, "byte %zu is not valid in the encoding %s",
                            stream->offset, stream->encoding);
            }
            left = 0;
        }
    } else {
        out += bytes;
    }
    stream->offset += bytes - left;
    window->size = (size_t)(out - window->data);
    return STATUS_OK;
}

status text_stream_extend(task *t, text_stream *stream) {
    buffer *window = stream->window;
    size_t kept = stream->rest.size;
    if (kept >= LONGEST_LINE) {
        return fail(t, STATUS_INVALID, "line %zu: no end within %d MiB; is a quote left open?",
                    stream->line, LONGEST_LINE >> 20);
    }
    if (kept > 0) {
        memmove(window->data, stream->rest.data, kept);
    }
    window->size = kept;
    /* Doubling keeps the cost of rescanning a long line linear. */
    do {
        TRY(read_more(t, stream));
        stream->is_last = stream->offset == stream->source.size;
    } while (!stream->is_last && window->size < 2 * kept);
    /* The last line of a partial file may be cut anywhere. */
    while (stream->is_last && stream->source.is_partial && window->size > 0 &&
           window->data[window->size - 1] != '\n' && window->data[window->size - 1] != '\r') {
        window->size--;
    }
    stream->rest = buffer_span(window);
    return STATUS_OK;
}

status text_take_line(task *t, text_stream *stream, span *out) {
    for (;;) {
        const char *end = stream->rest.data + stream->rest.size;
        const char *stop = text_find(stream->rest.data, end, '\n');
        if (!text_may_continue(stream, stop)) {
            *out = span_between(stream->rest.data, stop);
            stream->rest = span_between(stop + text_break_length(stop, end), end);
            stream->line++;
            return STATUS_OK;
        }
        TRY(text_stream_extend(t, stream));
    }
}

status text_take_filled_line(task *t, text_stream *stream, span *out) {
    for (*out = span_of(""); out->size == 0 && !text_has_ended(stream);) {
        TRY(text_take_line(t, stream, out));
        while (out->size > 0 && isblank((unsigned char)out->data[out->size - 1])) {
            out->size--;
        }
    }
    return STATUS_OK;
}

static size_t count_breaks(const char *start, const char *end) {
    size_t count = 0;
    for (const char *at = start; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
        count++;
    }
    for (const char *at = start; (at = memchr(at, '\r', (size_t)(end - at))); at++) {
        count += at + 1 == end || at[1] != '\n';
    }
    return count;
}

status text_stream_widen(task *t, text_stream *stream) {
    while (!stream->is_last) {
        size_t lines = count_breaks(stream->rest.data, stream->rest.data + stream->rest.size);
        if (lines >= SAMPLE_LINES || (lines > 2 && stream->rest.size >= SAMPLE_BYTES)) {
            break;
        }
        TRY(text_stream_extend(t, stream));
    }
    return STATUS_OK;
}

status text_count_lines(task *t, const byte_source *source, size_t *out) {
    task_mark mark = task_take_mark(t);
    char *bytes = NULL;
    TRY(TASK_RESERVE(t, bytes, min_size(source->size, READ_BYTES)));
    *out = 0;
    for (size_t offset = 0; offset < source->size; offset += READ_BYTES) {
        size_t size = min_size(source->size - offset, READ_BYTES);
        TRY(task_check(t));
        TRY(byte_source_read(t, source, offset, size, bytes));
        *out += count_breaks(bytes, bytes + size);
        *out += offset + size == source->size && bytes[size - 1] != '\n';
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

/* The lowest set bit is in the first byte equal to `c`. */
static inline uint64_t bytes_equal(uint64_t word, char c) {
    uint64_t differences = word ^ EVERY_BYTE((unsigned char)c);
    return (differences - EVERY_BYTE(1)) & ~differences & EVERY_BYTE(0x80);
}

const char *text_find(const char *at, const char *end, char wanted) {
    for (;; at += 8) {
        uint64_t word = load_word(at, end);
        uint64_t found =
            bytes_equal(word, wanted) | bytes_equal(word, '\n') | bytes_equal(word, '\r');
        if (found) {
            return at + __builtin_ctzll(found) / 8;
        }
        if (end - at <= 8) {
            return end;
        }
    }
}

size_t text_break_length(const char *at, const char *end) {
    span rest = span_between(at, end);
    return span_starts_with(rest, "\r\r\n") ? 3
           : span_starts_with(rest, "\r\n") ? 2
                                            : min_size(rest.size, 1);
}
