/* Each conversion is an estimate with a known error. Only when a rounding boundary lies within that
 * error, which is rare, does the C library settle it. */
#include "core/json/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/json/digits.h"
#include "core/json/powers.h"

enum {
    WORD_DIGITS = 19,      /* always fit in 64 bits */
    DECIDING_DIGITS = 780, /* no boundary between two doubles has more */
    EXACT_POWERS = 22      /* 10^22 is the last power that a double holds */
};

/* Without its sign, a number is digits x 10^exponent. */
typedef struct {
    uint64_t digits;
    int64_t exponent;
    bool is_cut; /* digits past the nineteenth were dropped */
    span mantissa;
    int64_t mantissa_exponent; /* of the mantissa's last digit */
} decimal;

static const double exact_powers[EXACT_POWERS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static inline const char *add_digits(const char *at, const char *end, uint64_t *digits) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    for (;; at += 8) {
        uint64_t word = load_word(at, end);
        unsigned count = leading_digit_count(word);
        if (count < 8) {
            *digits = *digits * scales[count] + (count ? leading_digit_value(word, count) : 0);
            return at + count;
        }
        *digits = *digits * 100000000 + leading_digit_value(word, 8);
    }
}

static const char *add_exponent(const char *start, const char *end, int64_t *exponent) {
    const char *at = start + 1;
    bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    if (at == end || !is_digit(*at)) {
        return start;
    }
    int64_t value = 0;
    for (; at < end && is_digit(*at); at++) {
        value = value < INT64_C(1) << 50 ? value * 10 + (*at - '0') : value;
    }
    *exponent += negative ? -value : value;
    return at;
}

static void keep_leading_digits(decimal *d) {
    const char *at = d->mantissa.data;
    const char *end = at + d->mantissa.size;
    size_t significant = 0;
    while (at < end && (*at == '0' || !is_digit(*at))) {
        at++;
    }
    if (end - at <= WORD_DIGITS) {
        return;
    }
    for (d->digits = 0; at < end; at++) {
        if (is_digit(*at) && significant++ < WORD_DIGITS) {
            d->digits = d->digits * 10 + (uint64_t)(*at - '0');
        } else if (is_digit(*at)) {
            d->exponent++;
            d->is_cut |= *at != '0';
        }
    }
}

static inline const char *scan_decimal(const char *start, const char *end, char point, decimal *d) {
    const char *at = start;
    uint64_t digits = 0;
    int64_t exponent = 0;
    for (; at < end && is_digit(*at); at++) {
        digits = digits * 10 + (uint64_t)(*at - '0');
    }
    ptrdiff_t count = at - start;
    if (at < end && *at == point) {
        const char *fraction = at + 1;
        at = add_digits(fraction, end, &digits);
        exponent = fraction - at;
        count -= exponent;
    }
    span mantissa = {start, (size_t)(at - start)};
    if (at < end && (*at | 0x20) == 'e') {
        at = add_exponent(at, end, &exponent);
    }
    *d = (decimal){digits, exponent, false, mantissa, exponent};
    if (count > WORD_DIGITS) {
        keep_leading_digits(d);
    }
    return count > 0 ? at : NULL;
}

/* The text handed over has no decimal mark, so the locale does not matter. */
static double convert_slowly(const decimal *d, bool to_float) {
    char text[DECIDING_DIGITS + 32] = "0";
    size_t size = 1;
    int64_t exponent = d->mantissa_exponent;
    bool dropped_any = false;
    for (size_t i = 0; i < d->mantissa.size; i++) {
        char c = d->mantissa.data[i];
        if (!is_digit(c) || (c == '0' && size == 1)) {
            continue;
        }
        if (size < DECIDING_DIGITS) {
            text[size++] = c;
        } else {
            exponent++;
            dropped_any |= c != '0';
        }
    }
    snprintf(text + size, sizeof text - size, "%de%lld", dropped_any, (long long)exponent - 1);
    return to_float ? strtof(text, NULL) : strtod(text, NULL);
}

static inline double scale_by_exact_power(const decimal *d) {
    return d->exponent < 0 ? (double)d->digits / exact_powers[-d->exponent]
                           : (double)d->digits * exact_powers[d->exponent];
}

static double to_double(const decimal *d) {
    if (d->digits == 0) {
        return 0;
    }
    if (d->digits <= UINT64_C(1) << 53 && llabs(d->exponent) <= EXACT_POWERS) {
        return scale_by_exact_power(d);
    }
    if (d->exponent < LEAST_POWER || d->exponent > GREATEST_POWER) {
        return d->exponent < 0 ? 0 : INFINITY;
    }
    int zeros = __builtin_clzll(d->digits);
    uint128 product = multiply_high(power_of_ten_bits((int)d->exponent), d->digits << zeros);
    int short_by = product >> 127 ? 0 : 1;
    product <<= short_by;
    int biased = power_of_ten_log2((int)d->exponent) + 64 - zeros - short_by + 1023;

    /* The true product is higher, by less than `error`. */
    uint128 error = d->is_cut ? (uint128)1 << 70 : 8;
    uint128 half = (uint128)1 << 74;
    uint128 rest = product & (2 * half - 1);
    if (biased < 1 || biased > 2046 || (rest <= half && rest + error >= half)) {
        return convert_slowly(d, false);
    }
    uint64_t bits = ((uint64_t)(biased - 1) << 52) + (uint64_t)(product >> 75) + (rest > half);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float to_float(const decimal *d) {
    double near = llabs(d->exponent) <= EXACT_POWERS ? scale_by_exact_power(d) : to_double(d);
    uint64_t bits = 0;
    memcpy(&bits, &near, sizeof bits);
    /* `near` is within two of its last places, and a float drops its lowest 29 bits. */
    bool near_a_tie = ((bits - (1U << 28) + 4) & ((1U << 29) - 1)) <= 8;
    bool is_subnormal = near < 0x1p-126 && near != 0;
    return (float)(near_a_tie || is_subnormal ? convert_slowly(d, true) : near);
}

static inline bool store_leaf(double value, uint32_t *cell) {
    return value >= 0 && value <= UINT32_MAX && (*cell = (uint32_t)value) == value;
}

static inline bool store_float(double value, bool has_gaps, float *cell) {
    *cell = (float)value;
    return isfinite(*cell) || (has_gaps && !isfinite(value));
}

static inline bool store_double(double value, bool has_gaps, double *cell) {
    *cell = value;
    return isfinite(value) || has_gaps;
}

size_t number_store_all(const double *values, size_t count, number_kind kind, void *cells) {
    bool has_gaps = kind == NUMBERS_FLOAT_OR_GAP || kind == NUMBERS_DOUBLE_OR_GAP;
    size_t i = 0;
    if (kind == NUMBERS_LEAF) {
        while (i < count && store_leaf(values[i], (uint32_t *)cells + i)) {
            i++;
        }
    } else if (number_bytes(kind) == sizeof(float)) {
        while (i < count && store_float(values[i], has_gaps, (float *)cells + i)) {
            i++;
        }
    } else {
        while (i < count && store_double(values[i], has_gaps, (double *)cells + i)) {
            i++;
        }
    }
    return i;
}

bool number_store(double value, number_kind kind, void *cell) {
    return number_store_all(&value, 1, kind, cell) == 1;
}

static const char *read_word(const char *at, const char *end, bool negative, number_kind kind,
                             void *cell) {
    static const char *const words[] = {"nan", "infinity", "inf"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t size = strlen(words[i]);
        if ((size_t)(end - at) >= size && strncasecmp(at, words[i], size) == 0) {
            double value = i == 0 ? NAN : negative ? -INFINITY : INFINITY;
            return number_store(value, kind, cell) ? at + size : NULL;
        }
    }
    return NULL;
}

const char *number_read(const char *at, const char *end, char point, number_kind kind, void *cell) {
    if (at == end) {
        return NULL;
    }
    bool negative = *at == '-';
    at += negative | (*at == '+');
    decimal d;
    const char *after = scan_decimal(at, end, point, &d);
    if (!after) {
        return read_word(at, end, negative, kind, cell);
    }
    /* Signs are as good as random, so a branch on one would be mispredicted half the time. */
    static const float signs[] = {1, -1};
    if (kind == NUMBERS_FLOAT || kind == NUMBERS_FLOAT_OR_GAP) {
        float value = to_float(&d);
        *(float *)cell = value * signs[negative];
        return isfinite(value) ? after : NULL;
    }
    double value = to_double(&d);
    return isfinite(value) && number_store(value * signs[negative], kind, cell) ? after : NULL;
}

bool number_read_u64(span text, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text.data[i] - '0', &value)) {
            return false;
        }
    }
    *out = value;
    return text.size > 0;
}

const char *number_kind_wording(number_kind kind) {
    static const char *const wordings[] = {
        [NUMBERS_FLOAT] = "a finite number within float32's range",
        [NUMBERS_FLOAT_OR_GAP] = "a number within float32's range, or null",
        [NUMBERS_DOUBLE] = "a finite number",
        [NUMBERS_DOUBLE_OR_GAP] = "a finite number or null",
        [NUMBERS_LEAF] = "a leaf (a whole number from 0 to 4294967295)"};
    return wordings[kind];
}
