#include "core/json/escape.h"

#include "core/base/utf8.h"
#include "core/json/text.h"

enum { UNIT_BYTES = 6, HIGH_SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, SURROGATE_COUNT = 0x400 };

/* The value of \uXXXX, or -1. */
static int32_t read_code_unit(const char *at, const char *end) {
    if (end - at < UNIT_BYTES || at[0] != '\\' || at[1] != 'u') {
        return -1;
    }
    int32_t unit = 0;
    for (int i = 2; i < UNIT_BYTES; i++) {
        int letter = at[i] | 0x20;
        if (at[i] >= '0' && at[i] <= '9') {
            unit = unit * 16 + (at[i] - '0');
        } else if (letter >= 'a' && letter <= 'f') {
            unit = unit * 16 + (letter - 'a' + 10);
        } else {
            return -1;
        }
    }
    return unit;
}

static bool is_among(int32_t unit, int32_t surrogates) {
    return unit >= surrogates && unit < surrogates + SURROGATE_COUNT;
}

const char *json_unescape(const char *at, const char *end, char **out) {
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = end - at >= 2 && at[1] ? strchr(letters, at[1]) : NULL;
    if (letter) {
        *(*out)++ = "\"\\/\b\f\n\r\t"[letter - letters];
        return at + 2;
    }
    int32_t code = read_code_unit(at, end);
    if (code < 0 || is_among(code, LOW_SURROGATES)) {
        return NULL;
    }
    at += UNIT_BYTES;
    if (is_among(code, HIGH_SURROGATES)) {
        int32_t low = read_code_unit(at, end);
        if (!is_among(low, LOW_SURROGATES)) {
            return NULL;
        }
        code = 0x10000 + (code - HIGH_SURROGATES) * SURROGATE_COUNT + (low - LOW_SURROGATES);
        at += UNIT_BYTES;
    }
    *out = utf8_encode(*out, (uint32_t)code);
    return at;
}
