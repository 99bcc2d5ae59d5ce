/* UTF-8, by utf8proc. */
#pragma once

#include <utf8proc.h>

#include "core/base/common.h"

/* Bytes in the first character of a non-empty text; 0 if it is not well-formed. */
static inline size_t utf8_sequence_length(span text) {
    if ((unsigned char)text.data[0] < 0x80) {
        return 1;
    }
    int32_t code = 0;
    utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &code);
    return length > 0 ? (size_t)length : 0;
}

/* Consumes the first character of a non-empty text. A stray byte stands for itself. */
static inline uint32_t utf8_take(span *rest) {
    int32_t code = (unsigned char)rest->data[0];
    size_t length = code < 0x80 ? 0 : utf8_sequence_length(*rest);
    if (length > 0) {
        utf8proc_iterate((const uint8_t *)rest->data, (utf8proc_ssize_t)length, &code);
    }
    length = max_size(length, 1);
    *rest = (span){rest->data + length, rest->size - length};
    return (uint32_t)code;
}

/* Writes up to four bytes, and returns their end. */
static inline char *utf8_encode(char *out, uint32_t code) {
    return out + utf8proc_encode_char((int32_t)code, (uint8_t *)out);
}
