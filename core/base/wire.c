#include "core/base/wire.h"

enum { WORD_BYTES = sizeof(uint64_t) };

static const _Alignas(WORD_BYTES) char zeros[WORD_BYTES];

void wire_put(buffer *out, uint64_t word) {
    buffer_append(out, &word, sizeof word);
}

void wire_put_double(buffer *out, double number) {
    buffer_append(out, &number, sizeof number);
}

void wire_put_span(buffer *out, span bytes) {
    wire_put(out, bytes.size);
    buffer_append(out, bytes.data, bytes.size);
    buffer_append(out, zeros, WORD_BYTES - bytes.size % WORD_BYTES);
}

void wire_put_array(buffer *out, const void *items, size_t count, size_t item_bytes) {
    wire_put_span(out, (span){items, count * item_bytes});
}

static bool expect(wire_reader *in, bool holds) {
    if (!holds) {
        *in = (wire_reader){.failed = true};
    }
    return !in->failed;
}

static const char *take_bytes(wire_reader *in, size_t size) {
    const char *start = in->rest.data;
    if (!expect(in, size <= in->rest.size)) {
        return zeros;
    }
    in->rest = (span){start + size, in->rest.size - size};
    return start;
}

uint64_t wire_take(wire_reader *in) {
    uint64_t word = 0;
    memcpy(&word, take_bytes(in, sizeof word), sizeof word);
    return word;
}

uint64_t wire_take_below(wire_reader *in, uint64_t end) {
    uint64_t word = wire_take(in);
    return expect(in, word < end) ? word : 0;
}

double wire_take_double(wire_reader *in) {
    double number = 0;
    memcpy(&number, take_bytes(in, sizeof number), sizeof number);
    return number;
}

span wire_take_span(wire_reader *in) {
    size_t size = wire_take_below(in, in->rest.size);
    const char *bytes = take_bytes(in, round_up(size + 1, WORD_BYTES));
    return expect(in, !in->failed && bytes[size] == '\0') ? (span){bytes, size} : (span){zeros, 0};
}

const char *wire_take_text(wire_reader *in) {
    span text = wire_take_span(in);
    return expect(in, strlen(text.data) == text.size) ? text.data : zeros;
}

const void *wire_take_list(wire_reader *in, size_t item_bytes, size_t *count) {
    span bytes = wire_take_span(in);
    *count = expect(in, bytes.size % item_bytes == 0) ? bytes.size / item_bytes : 0;
    return bytes.data;
}

const void *wire_take_array(wire_reader *in, size_t count, size_t item_bytes) {
    span bytes = wire_take_span(in);
    expect(in, bytes.size == multiply_sizes(count, item_bytes));
    return bytes.data;
}
