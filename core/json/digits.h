/* Runs of decimal digits, taken eight bytes at a time. */
#pragma once

#include <endian.h>

#include "core/base/common.h"

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* The first byte is the lowest. Bytes from `end` on are zero. */
static inline uint64_t load_word(const char *at, const char *end) {
    uint64_t word = 0;
    if (__builtin_expect(end - at >= 8, 1)) {
        memcpy(&word, at, 8);
        return le64toh(word);
    }
    while (end > at) {
        word = word << 8 | (unsigned char)*--end;
    }
    return word;
}

/* The top bit of each byte that is not a digit. Exact up to the first that is not ASCII. */
static inline uint64_t bytes_other_than_digits(uint64_t word) {
    uint64_t values = word ^ EVERY_BYTE('0');
    return (values | (values + EVERY_BYTE(0x80 - 10))) & EVERY_BYTE(0x80);
}

/* The top bit of each byte that is `c`. Exact up to the first that is not ASCII. */
static inline uint64_t bytes_equal_to(uint64_t word, char c) {
    uint64_t gaps = word ^ EVERY_BYTE(c);
    return ~(gaps | (gaps + EVERY_BYTE(0x7f))) & EVERY_BYTE(0x80);
}

static inline unsigned leading_digit_count(uint64_t word) {
    uint64_t others = bytes_other_than_digits(word);
    return others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
}

/* The value of a word's first `count` digits, from 1 to 8 of them. */
static inline uint64_t leading_digit_value(uint64_t word, unsigned count) {
    word = (word & EVERY_BYTE(0x0f)) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

/* How many digits, 1 to 7, stand before a comma at the start of a word; otherwise zero. */
static inline unsigned short_integer_length(uint64_t word) {
    unsigned count = leading_digit_count(word) % 8;
    return (char)(word >> (8 * count)) == ',' ? count : 0;
}

static inline const char *skip_digits(const char *at, const char *end) {
    unsigned count = 0;
    while ((count = leading_digit_count(load_word(at, end))) == 8) {
        at += 8;
    }
    return at + count;
}
