#include "core/payload/datetime.h"

#include <time.h>

/* These two consume the start of `rest` only if they succeed. */

static bool take(span *rest, const char *literal) {
    size_t size = strlen(literal);
    if (rest->size < size || memcmp(rest->data, literal, size) != 0) {
        return false;
    }
    *rest = (span){rest->data + size, rest->size - size};
    return true;
}

static bool take_number(span *rest, size_t digits, int most, int *out) {
    int value = 0;
    for (size_t i = 0; i < digits; i++) {
        if (i == rest->size || (unsigned)(rest->data[i] - '0') > 9) {
            return false;
        }
        value = value * 10 + (rest->data[i] - '0');
    }
    if (value > most) {
        return false;
    }
    *rest = (span){rest->data + digits, rest->size - digits};
    *out = value;
    return true;
}

static void skip_spaces(span *rest) {
    while (take(rest, " ")) {
    }
}

/* A field of a date or a time, which need not be padded, or may be padded with spaces. */
static bool take_field(span *rest, size_t most_digits, int most, int *out) {
    size_t digits = 0;
    skip_spaces(rest);
    while (digits < min_size(most_digits, rest->size) &&
           (unsigned)(rest->data[digits] - '0') < 10) {
        digits++;
    }
    return digits > 0 && take_number(rest, digits, most, out);
}

static bool read_date(span *rest, int64_t *seconds) {
    int year = 0;
    int month = 0;
    int day = 0;
    bool is_negative = take(rest, "-");
    size_t year_digits = is_negative || take(rest, "+") ? 5 : 4;
    if (!take_field(rest, year_digits, 99999, &year) || !take(rest, "-") ||
        !take_field(rest, 2, 12, &month) || !take(rest, "-") || !take_field(rest, 2, 31, &day)) {
        return false;
    }
    year = is_negative ? -year : year;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *seconds = timegm(&date);
    /* timegm() turns a day that does not exist into one of another month. */
    return date.tm_mon == month - 1;
}

static bool read_time(span *rest, int64_t *microseconds) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_field(rest, 2, 23, &hour) || !take(rest, ":") || !take_field(rest, 2, 59, &minute) ||
        (take(rest, ":") && !take_field(rest, 2, 60, &second))) {
        return false;
    }
    *microseconds = ((hour * 60 + minute) * 60 + second) * INT64_C(1000000);
    if (!take(rest, ".")) {
        return true;
    }
    size_t before = rest->size;
    for (int digit = 0, worth = 100000; take_number(rest, 1, 9, &digit); worth /= 10) {
        *microseconds += digit * worth;
    }
    return rest->size < before;
}

static bool read_zone(span *rest, int64_t *seconds_ahead) {
    skip_spaces(rest);
    if (rest->size == 0 || take(rest, "Z") || take(rest, "z") || take(rest, "UTC")) {
        return true;
    }
    bool behind = take(rest, "-");
    int hours = 0;
    int minutes = 0;
    if ((!behind && !take(rest, "+")) || !take_number(rest, 2, 23, &hours)) {
        return false;
    }
    if ((take(rest, ":") || rest->size > 0) && !take_number(rest, 2, 59, &minutes)) {
        return false;
    }
    *seconds_ahead = (hours * 60 + minutes) * (behind ? -60 : 60);
    return true;
}

bool datetime_parse(span text, int64_t *microseconds) {
    int64_t midnight = 0;
    int64_t time_of_day = 0;
    int64_t ahead = 0;
    if (!read_date(&text, &midnight)) {
        return false;
    }
    bool has_time = take(&text, "T") || take(&text, "t") || take(&text, " ");
    if (has_time && (!read_time(&text, &time_of_day) || !read_zone(&text, &ahead))) {
        return false;
    }
    *microseconds = (midnight - ahead) * 1000000 + time_of_day;
    return text.size == 0;
}
