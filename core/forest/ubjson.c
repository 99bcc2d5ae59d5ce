#include "core/forest/ubjson.h"

#include <math.h>

#include "core/json/text.h"
#include "core/json/writer.h"

enum { DEEPEST = 32 };

typedef struct {
    task *t;
    span whole, rest;
    json_writer out;
} transcoder;

static status refuse(const transcoder *c, const char *expected) {
    return fail(c->t, STATUS_INVALID, "invalid UBJSON at byte %zu: expected %s",
                c->whole.size - c->rest.size, expected);
}

static status take_bytes(transcoder *c, size_t size, span *out) {
    if (size > c->rest.size) {
        return refuse(c, "more, but the file ends");
    }
    *out = (span){c->rest.data, size};
    c->rest = span_after(c->rest, size);
    return STATUS_OK;
}

static bool take_if(transcoder *c, char marker) {
    bool found = c->rest.size > 0 && c->rest.data[0] == marker;
    c->rest = span_after(c->rest, found);
    return found;
}

static status take_marker(transcoder *c, char *out) {
    span byte;
    TRY(take_bytes(c, 1, &byte));
    *out = byte.data[0];
    return STATUS_OK;
}

/* Big-endian. */
static status take_bits(transcoder *c, size_t size, bool is_signed, uint64_t *out) {
    span bytes;
    TRY(take_bytes(c, size, &bytes));
    *out = is_signed && (bytes.data[0] & 0x80) ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++) {
        *out = *out << 8 | (unsigned char)bytes.data[i];
    }
    return STATUS_OK;
}

static size_t integer_bytes(char marker) {
    switch (marker) {
    case 'i':
    case 'U': return 1;
    case 'I': return 2;
    case 'l': return 4;
    case 'L': return 8;
    default: return 0;
    }
}

static status take_length(transcoder *c, uint64_t *out) {
    char marker = 0;
    TRY(take_marker(c, &marker));
    return integer_bytes(marker) ? take_bits(c, integer_bytes(marker), marker != 'U', out)
                                 : refuse(c, "a length");
}

static status take_string(transcoder *c, span *out) {
    uint64_t size = 0;
    TRY(take_length(c, &size));
    return take_bytes(c, size, out);
}

static status copy_real(transcoder *c, bool is_double) {
    uint64_t bits = 0;
    TRY(take_bits(c, is_double ? 8 : 4, false, &bits));
    float narrow = 0;
    double value = 0;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&value, &bits, sizeof value);
    value = is_double ? value : narrow;
    if (!isfinite(value)) {
        json_put_raw(&c->out, span_of(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity"));
    } else if (is_double) {
        json_put_double(&c->out, value);
    } else {
        json_put_float(&c->out, narrow);
    }
    return STATUS_OK;
}

static status copy_value(transcoder *c, char marker, size_t depth);

/* A container either has a count, and perhaps one type for all its items, or ends with a marker. */
static status copy_container(transcoder *c, bool is_object, size_t depth) {
    char type = 0;
    uint64_t count = 0;
    if (depth > DEEPEST) {
        return refuse(c, "less nesting");
    }
    bool is_typed = take_if(c, '$');
    TRY(is_typed ? take_marker(c, &type) : STATUS_OK);
    bool is_counted = take_if(c, '#');
    /* Items that take no bytes would let a short file stand for any amount of text. */
    if (is_typed && (!is_counted || strchr("ZTF", type))) {
        return refuse(c, "a type of numbers, and a count");
    }
    TRY(is_counted ? take_length(c, &count) : STATUS_OK);
    (is_object ? json_begin_object : json_begin_array)(&c->out);
    while (is_counted ? count-- > 0 : !take_if(c, is_object ? '}' : ']')) {
        if (is_object) {
            span key;
            TRY(take_string(c, &key));
            json_name_span(&c->out, key);
        }
        TRY(is_typed ? STATUS_OK : take_marker(c, &type));
        TRY(copy_value(c, type, depth + 1));
    }
    (is_object ? json_end_object : json_end_array)(&c->out);
    return buffer_status(c->t, c->out.out);
}

static status copy_value(transcoder *c, char marker, size_t depth) {
    uint64_t bits = 0;
    span text;
    switch (marker) {
    case '{':
    case '[': return copy_container(c, marker == '{', depth);
    case 'd':
    case 'D': return copy_real(c, marker == 'D');
    case 'Z': json_put_null(&c->out); return STATUS_OK;
    case 'T':
    case 'F': json_put_bool(&c->out, marker == 'T'); return STATUS_OK;
    case 'C':
    case 'S':
        TRY(marker == 'C' ? take_bytes(c, 1, &text) : take_string(c, &text));
        json_put_span(&c->out, text);
        return STATUS_OK;
    default:
        TRY(integer_bytes(marker) ? take_bits(c, integer_bytes(marker), marker != 'U', &bits)
                                  : refuse(c, "a value"));
        json_put_i64(&c->out, (int64_t)bits);
        return STATUS_OK;
    }
}

bool ubjson_is_object(span bytes) {
    return bytes.size > 1 && bytes.data[0] == '{' &&
           (integer_bytes(bytes.data[1]) || bytes.data[1] == '#');
}

status ubjson_to_json(task *t, span bytes, span *out) {
    transcoder c = {t, bytes, bytes, {0}};
    char marker = 0;
    TRY(buffer_create(t, &c.out.out));
    TRY(take_marker(&c, &marker));
    TRY(copy_value(&c, marker, 0));
    *out = buffer_span(c.out.out);
    return c.rest.size > 0 ? refuse(&c, "the end of the file") : buffer_status(t, c.out.out);
}
