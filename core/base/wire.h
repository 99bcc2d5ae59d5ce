/* Messages between nodes: little-endian 64-bit words, and spans of bytes. A span is its size, its
 * bytes, a NUL, and padding to a whole word, so arrays and texts can be read in place. */
#pragma once

#include "core/base/buffer.h"

void wire_put(buffer *out, uint64_t word);
void wire_put_double(buffer *out, double number);
void wire_put_span(buffer *out, span bytes);
void wire_put_array(buffer *out, const void *items, size_t count, size_t item_bytes);

static inline void wire_put_text(buffer *out, const char *text) {
    wire_put_span(out, span_of(text));
}

/* The bytes are not trusted. After a failure all reads give zeros, so a reader checks once. Arrays
 * are aligned to 8 bytes if the message is. */
typedef struct {
    span rest;
    bool failed;
} wire_reader;

uint64_t wire_take(wire_reader *in);
/* Fails on a word of `end` or more. */
uint64_t wire_take_below(wire_reader *in, uint64_t end);
double wire_take_double(wire_reader *in);
span wire_take_span(wire_reader *in);
const char *wire_take_text(wire_reader *in);
/* Of any length, which it gives. */
const void *wire_take_list(wire_reader *in, size_t item_bytes, size_t *count);
/* Fails unless it has that length. */
const void *wire_take_array(wire_reader *in, size_t count, size_t item_bytes);

static inline bool wire_has_more(const wire_reader *in) {
    return in->rest.size > 0;
}

static inline status fail_malformed_message(task *t) {
    return fail(t, STATUS_INVALID, "a message from another node is malformed");
}

static inline status wire_status(task *t, const wire_reader *in) {
    return in->failed ? fail_malformed_message(t) : STATUS_OK;
}
