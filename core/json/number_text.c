/* Shortest digits by Giulietti's Schubfach method: scale the rounding interval by a power of ten so
 * that it holds at least one whole number and at most one multiple of ten, and pick among those. */
#include "core/json/number_text.h"

#include "core/json/digits.h"
#include "core/json/powers.h"

enum { WIDEST_PLAIN = 16, MOST_LEADING_ZEROS = 4 };

typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

/* The lowest bit records that a fraction was dropped, which keeps comparisons exact. */
static inline uint64_t scale(uint128 power, uint64_t value) {
    uint128 product = multiply_high(power, value);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* Of significand x 2^exponent. Below a power of two the gap to the next value is half as wide. */
static inline decimal shortest(uint64_t significand, int exponent, bool narrow_below) {
    int tens = (exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    int shift = exponent + power_of_ten_log2(-tens) + 1;
    uint128 power = power_of_ten_bits(-tens) + 1;
    uint64_t open = significand & 1;

    /* All three count quarters of 10^tens. */
    uint64_t least = scale(power, (4 * significand - 2 + narrow_below) << shift) + open;
    uint64_t exact = scale(power, (4 * significand) << shift);
    uint64_t most = scale(power, (4 * significand + 2) << shift) - open;

    uint64_t whole = exact / 4;
    uint64_t round = whole / 10 * 10;
    bool round_fits = least <= 4 * round;
    bool next_round_fits = 4 * (round + 10) <= most;
    bool past_half = exact + (whole & 1) > 4 * whole + 2;
    bool goes_up = (4 * (whole + 1) <= most) & ((least > 4 * whole) | past_half);
    uint64_t shorter = round + 10 * (uint64_t)next_round_fits;
    return (decimal){(round_fits | next_round_fits) ? shorter : whole + goes_up, tens};
}

/* Eight digits as bytes from 0 to 9, the first in the lowest byte. */
static inline uint64_t spread_digits(uint64_t value) {
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t hundreds = ((fours * 10486) >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = ((twos * 103) >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - 10 * tens) << 8;
}

static inline void store_digits(char *out, uint64_t spread) {
    uint64_t word = htole64(spread | EVERY_BYTE('0'));
    memcpy(out, &word, sizeof word);
}

static inline char *format_eight_at_most(char *out, uint64_t value) {
    uint64_t spread = spread_digits(value);
    int zeros = __builtin_ctzll(spread | UINT64_C(1) << 56) / 8;
    store_digits(out, spread >> (8 * zeros));
    return out + 8 - zeros;
}

char *format_u64(char *out, uint64_t value) {
    const uint64_t eight = 100000000;
    if (value < eight) {
        return format_eight_at_most(out, value);
    }
    out = format_u64(out, value / eight);
    store_digits(out, spread_digits(value % eight));
    return out + 8;
}

static inline int digit_count(uint64_t value) {
    int power = ((64 - __builtin_clzll(value)) * 1233) >> 12;
    uint64_t bound = (uint64_t)(power_of_ten_bits(power) >> 64) >> (63 - power_of_ten_log2(power));
    return power + (value >= bound);
}

static inline char *trim_zeros(char *end) {
    end -= end[-1] == '0';
    while (end[-1] == '0') {
        end--;
    }
    return end;
}

static char *format_scientific(char *out, uint64_t digits, int exponent) {
    char *end = trim_zeros(format_u64(out + 1, digits));
    out[0] = out[1];
    out[1] = '.';
    end -= end == out + 2;
    *end++ = 'e';
    *end = '-';
    return format_u64(end + (exponent < 0), (uint64_t)(exponent < 0 ? -exponent : exponent));
}

static inline char *format_decimal(char *out, decimal d) {
    int count = digit_count(d.digits);
    int before_point = count + d.exponent;
    if (before_point > WIDEST_PLAIN || before_point < -MOST_LEADING_ZEROS) {
        return format_scientific(out, d.digits, before_point - 1);
    }
    if (before_point <= 0) {
        store_digits(out, 0);
        out[1] = '.';
        return trim_zeros(format_u64(out + 2 - before_point, d.digits));
    }
    char *end = format_u64(out, d.digits);
    memset(end, '0', WIDEST_PLAIN);
    char *point = out + before_point;
    memmove(point + 1, point, 16);
    *point = '.';
    end = trim_zeros((end > point ? end : point) + 1);
    return end + (end == point + 1);
}

/* An IEEE number with its sign removed. */
static inline char *format_magnitude(char *out, uint64_t bits, int fraction_bits, int bias) {
    if (bits == 0) {
        return stpcpy(out, "0.0");
    }
    uint64_t hidden = UINT64_C(1) << fraction_bits;
    uint64_t fraction = bits & (hidden - 1);
    int biased = (int)(bits >> fraction_bits);
    int exponent = (biased ? biased : 1) - bias - fraction_bits;
    bool narrow_below = fraction == 0 && biased > 1;
    return format_decimal(out, shortest(fraction | (biased ? hidden : 0), exponent, narrow_below));
}

char *format_float(char *out, float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    *out = '-';
    return format_magnitude(out + (bits >> 31), bits & INT32_MAX, 23, 127);
}

char *format_double(char *out, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    *out = '-';
    return format_magnitude(out + (bits >> 63), bits & INT64_MAX, 52, 1023);
}
