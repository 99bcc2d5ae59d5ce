#include "core/filter/cell.h"

#include <float.h>
#include <math.h>

#include "core/json/number.h"
#include "core/payload/scan.h"

_Static_assert(LDBL_MANT_DIG >= 64, "bounds must hold 64-bit integers exactly");

#define TOP_BIT (UINT64_C(1) << 63)

cell cell_of_integer(int64_t value) {
    return (cell){value < 0 ? CELL_NEGATIVE : CELL_NATURAL, (uint64_t)value & ~TOP_BIT};
}

cell cell_of_double(double value) {
    uint64_t bits = 0;
    if (value != 0) {
        memcpy(&bits, &value, sizeof bits);
    }
    return (cell){CELL_FLOAT, bits & TOP_BIT ? ~bits : bits | TOP_BIT};
}

double double_of_key(uint64_t key) {
    uint64_t bits = key & TOP_BIT ? key & ~TOP_BIT : ~key;
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static cell cell_of_decimal(span text) {
    double value = text.data[0] == '-' ? -INFINITY : INFINITY;
    double finite = 0;
    if (number_read(text.data, text.data + text.size, '.', NUMBERS_DOUBLE, &finite)) {
        value = finite;
    }
    return cell_of_double(value);
}

static cell cell_of_number(span text) {
    bool negative = text.data[0] == '-';
    uint64_t magnitude = 0;
    for (size_t i = negative; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(magnitude, 10, &magnitude) ||
            __builtin_add_overflow(magnitude, digit, &magnitude) ||
            (negative && magnitude > TOP_BIT)) {
            return cell_of_decimal(text);
        }
    }
    if (negative && magnitude > 0) {
        return (cell){CELL_NEGATIVE, TOP_BIT - magnitude};
    }
    return (cell){magnitude & TOP_BIT ? CELL_HUGE : CELL_NATURAL, magnitude & ~TOP_BIT};
}

cell cell_of_value(span value) {
    if (scan_is_number(value)) {
        return cell_of_number(value);
    }
    if (value.data[0] == 't' || value.data[0] == 'f') {
        return (cell){CELL_BOOLEAN, value.data[0] == 't'};
    }
    return (cell){scan_is_null(value) ? CELL_NULL : CELL_OTHER, 0};
}

cell cell_as_integer(cell value) {
    double number = value.type == CELL_FLOAT ? double_of_key(value.key) : NAN;
    bool is_whole = number == trunc(number) && number >= -0x1p63 && number < 0x1p63;
    return is_whole ? cell_of_integer((int64_t)number) : value;
}

/* The integer whose key is zero. */
static long double origin_of(cell_type type) {
    return ((int)type - CELL_NATURAL) * 0x1p63L;
}

long double cell_number(cell number) {
    return number.type == CELL_FLOAT ? double_of_key(number.key)
                                     : origin_of(number.type) + number.key;
}

static key_run integers_between(bound low, bound high, cell_type type) {
    long double origin = origin_of(type);
    long double last_of_type = origin + (0x1p63L - 1);
    long double first = fmaxl(low.is_strict ? floorl(low.value) + 1 : ceill(low.value), origin);
    long double last =
        fminl(high.is_strict ? ceill(high.value) - 1 : floorl(high.value), last_of_type);
    if (first > last) {
        return (key_run){0};
    }
    return (key_run){(uint64_t)(first - origin), (uint64_t)(last - first) + 1};
}

static key_run doubles_between(bound low, bound high) {
    double first = (double)low.value;
    if (first < low.value || (low.is_strict && first == low.value)) {
        first = nextafter(first, INFINITY);
    }
    double last = (double)high.value;
    if (last > high.value || (high.is_strict && last == high.value)) {
        last = nextafter(last, -INFINITY);
    }
    if (first > last) {
        return (key_run){0};
    }
    uint64_t first_key = cell_of_double(first).key;
    return (key_run){first_key, cell_of_double(last).key - first_key + 1};
}

void runs_between(bound low, bound high, key_run runs[CELL_TYPES]) {
    for (cell_type type = CELL_NEGATIVE; type <= CELL_HUGE; type++) {
        runs[type] = integers_between(low, high, type);
    }
    runs[CELL_FLOAT] = doubles_between(low, high);
}
