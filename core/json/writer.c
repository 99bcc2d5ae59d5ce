/* JSON text, appended to a buffer. */
#include "core/json/writer.h"

#include <math.h>

#include "core/base/utf8.h"
#include "core/json/number_text.h"

/* Room for a value, after its comma; NULL once the buffer has failed. */
static inline char *begin_value(json_writer *w, size_t bytes) {
    buffer *b = w->out;
    bool fits = b->capacity - b->size > bytes && !b->failed;
    char *at = fits ? b->data + b->size : buffer_room(b, bytes + 1);
    if (at) {
        *at = ',';
        at += w->needs_comma;
    }
    w->needs_comma = true;
    return at;
}

static inline void end_value(json_writer *w, const char *end) {
    w->out->size = (size_t)(end - w->out->data);
}

ALWAYS_INLINE void put_text(json_writer *w, span text) {
    char *at = begin_value(w, text.size);
    if (at) {
        end_value(w, text.size ? mempcpy(at, text.data, text.size) : at);
    }
}

void json_put_raw(json_writer *w, span text) {
    put_text(w, text);
}

static void open_container(json_writer *w, const char *bracket) {
    put_text(w, (span){bracket, 1});
    w->needs_comma = false;
}

/* No comma goes before it. */
static void put_suffix(json_writer *w, const char *mark) {
    w->needs_comma = false;
    put_text(w, (span){mark, 1});
}

void json_begin_object(json_writer *w) {
    open_container(w, "{");
}

void json_end_object(json_writer *w) {
    put_suffix(w, "}");
}

void json_begin_array(json_writer *w) {
    open_container(w, "[");
}

void json_end_array(json_writer *w) {
    put_suffix(w, "]");
}

json_writer *json_name_span(json_writer *w, span key) {
    json_put_span(w, key);
    put_suffix(w, ":");
    w->needs_comma = false;
    return w;
}

json_writer *json_name(json_writer *w, const char *key) {
    return json_name_span(w, span_of(key));
}

void json_put_null(json_writer *w) {
    json_put_raw(w, span_of("null"));
}

void json_put_bool(json_writer *w, bool value) {
    json_put_raw(w, span_of(value ? "true" : "false"));
}

void json_put_u64(json_writer *w, uint64_t value) {
    char *at = begin_value(w, NUMBER_TEXT_BYTES);
    if (at) {
        end_value(w, format_u64(at, value));
    }
}

void json_put_i64(json_writer *w, int64_t value) {
    char *at = begin_value(w, NUMBER_TEXT_BYTES + 1);
    if (at) {
        *at = '-';
        end_value(w, format_u64(at + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value));
    }
}

void json_put_float(json_writer *w, float value) {
    char *at = begin_value(w, NUMBER_TEXT_BYTES);
    if (at) {
        end_value(w, isfinite(value) ? format_float(at, value) : stpcpy(at, "null"));
    }
}

void json_put_double(json_writer *w, double value) {
    char *at = begin_value(w, NUMBER_TEXT_BYTES);
    if (at) {
        end_value(w, isfinite(value) ? format_double(at, value) : stpcpy(at, "null"));
    }
}

/* How many of the first bytes can stand in a string as they are. */
static size_t plain_length(span text) {
    size_t at = 0;
    while (at < text.size) {
        unsigned char c = (unsigned char)text.data[at];
        size_t length = utf8_sequence_length((span){text.data + at, text.size - at});
        if (c < ' ' || c == '"' || c == '\\' || length == 0) {
            break;
        }
        at += length;
    }
    return at;
}

static void append_escape(buffer *out, unsigned char c) {
    static const char named[] = "\"\\\n\r\t";
    const char *found = c ? strchr(named, c) : NULL;
    if (found) {
        buffer_append(out, (char[]){'\\', "\"\\nrt"[found - named]}, 2);
    } else {
        buffer_printf(out, "\\u%04x", c < ' ' ? c : 0xfffd);
    }
}

static void put_quoted(json_writer *w, span text) {
    char *at = begin_value(w, text.size + 2);
    if (at) {
        *at++ = '"';
        at = text.size ? mempcpy(at, text.data, text.size) : at;
        *at++ = '"';
        end_value(w, at);
    }
}

void json_put_span(json_writer *w, span text) {
    if (plain_length(text) == text.size) {
        put_quoted(w, text);
        return;
    }
    json_put_raw(w, span_of("\""));
    while (text.size > 0) {
        size_t used = plain_length(text);
        buffer_append(w->out, text.data, used);
        if (used < text.size) {
            append_escape(w->out, (unsigned char)text.data[used++]);
        }
        text = (span){text.data + used, text.size - used};
    }
    buffer_append(w->out, "\"", 1);
}

void json_put_string(json_writer *w, const char *text) {
    if (text) {
        json_put_span(w, span_of(text));
    } else {
        json_put_null(w);
    }
}

void json_put_floats(json_writer *w, const float *values, size_t count) {
    json_begin_array(w);
    for (size_t i = 0; i < count; i++) {
        json_put_float(w, values[i]);
    }
    json_end_array(w);
}

void json_put_doubles(json_writer *w, const double *values, size_t count) {
    json_begin_array(w);
    for (size_t i = 0; i < count; i++) {
        json_put_double(w, values[i]);
    }
    json_end_array(w);
}

void json_put_u32s(json_writer *w, const uint32_t *values, size_t count) {
    json_begin_array(w);
    for (size_t i = 0; i < count; i++) {
        json_put_u64(w, values[i]);
    }
    json_end_array(w);
}
