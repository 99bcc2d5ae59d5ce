/* A window on a text file, as UTF-8 without its byte-order mark. */
#pragma once

#include "core/base/buffer.h"
#include "server/formats/byte_source.h"

typedef struct {
    span rest;    /* not yet consumed; a reader moves it forward */
    bool is_last; /* nothing follows `rest` */
    size_t line;  /* on which `rest` begins; a reader counts it on */

    const char *encoding;
    byte_source source;
    size_t offset;
    buffer *window;
    void *decoder; /* an iconv_t, or NULL for UTF-8 */
    char *undecoded;
} text_stream;

/* A byte-order mark decides the encoding; without one `encoding` does, and NULL is UTF-8. UTF-8 is
 * not checked here. */
status text_stream_open(task *t, const byte_source *source, const char *encoding, size_t skip_lines,
                        text_stream *out);
/* Makes `rest` longer, or sets `is_last`. Spans into the old window are void. */
status text_stream_extend(task *t, text_stream *stream);
/* Extends it until `rest` is a fair sample, even of a file with very long lines. */
status text_stream_widen(task *t, text_stream *stream);
/* Both consume a line, whose number is then `line` - 1. The second passes over blank lines, drops
 * blanks from the end, and gives an empty one at the end of the file. */
status text_take_line(task *t, text_stream *stream, span *out);
status text_take_filled_line(task *t, text_stream *stream, span *out);
/* At least the number of lines in the file, and for most files exactly that. */
status text_count_lines(task *t, const byte_source *source, size_t *out);

/* The first `wanted` byte or line break, or else `end`. */
const char *text_find(const char *at, const char *end, char wanted);

/* Bytes in the line break at `at`: LF, CR, CRLF, or CRCRLF from a doubled conversion. */
size_t text_break_length(const char *at, const char *end);

static inline bool text_has_ended(const text_stream *stream) {
    return stream->is_last && stream->rest.size == 0;
}

/* Whether more text could still change a line whose break is at `at`. */
static inline bool text_may_continue(const text_stream *stream, const char *at) {
    return !stream->is_last && stream->rest.data + stream->rest.size - at < 3;
}
