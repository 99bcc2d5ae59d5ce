/* Small text helpers that the readers of every format share. */
#pragma once

#include "core/base/common.h"

#define UTF8_BOM "\xef\xbb\xbf"

static inline bool span_starts_with(span text, const char *prefix) {
    size_t size = strlen(prefix);
    return text.size >= size && memcmp(text.data, prefix, size) == 0;
}

static inline span span_after(span text, size_t bytes) {
    return (span){text.data + bytes, text.size - bytes};
}

static inline span span_between(const char *start, const char *end) {
    return (span){start, (size_t)(end - start)};
}

/* The start of a user's text, cut between characters, to quote in a message. */
enum { EXCERPT_BYTES = 60 };

typedef struct {
    char text[EXCERPT_BYTES + sizeof "..."];
} excerpt;

static inline excerpt excerpt_of(span whole) {
    excerpt part = {{0}};
    size_t size = min_size(whole.size, EXCERPT_BYTES);
    while (size > 0 && size < whole.size && (whole.data[size] & 0xc0) == 0x80) {
        size--;
    }
    for (size_t i = 0; i < size; i++) {
        part.text[i] = (unsigned char)whole.data[i] < ' ' ? ' ' : whole.data[i];
    }
    memset(part.text + size, '.', size < whole.size ? 3 : 0);
    return part;
}
