/* Reading, writing and ordering point ids. */
#include "core/segment/point_id.h"

#include <inttypes.h>
#include <stdio.h>

enum { UUID_DIGITS = 32, UUID_WITH_HYPHENS = 36, QUOTED_BYTES = 64 };

static int hex_digit(char c) {
    if (c >= '0' && c <= '9') {
        return c - '0';
    }
    int letter = c | 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool point_id_parse_uuid(span text, point_id *out) {
    span urn = span_of("urn:uuid:");
    if (text.size == urn.size + UUID_WITH_HYPHENS && memcmp(text.data, urn.data, urn.size) == 0) {
        text = (span){text.data + urn.size, UUID_WITH_HYPHENS};
    }
    if (text.size == UUID_WITH_HYPHENS + 2 && text.data[0] == '{' &&
        text.data[text.size - 1] == '}') {
        text = (span){text.data + 1, UUID_WITH_HYPHENS};
    }
    if (text.size != UUID_DIGITS && text.size != UUID_WITH_HYPHENS) {
        return false;
    }
    point_id id = {.is_uuid = true};
    for (size_t i = 0; i < text.size; i++) {
        int digit = hex_digit(text.data[i]);
        if (text.size == UUID_WITH_HYPHENS && (i == 8 || i == 13 || i == 18 || i == 23)) {
            if (text.data[i] != '-') {
                return false;
            }
        } else if (digit < 0) {
            return false;
        } else {
            id.high = id.high << 4 | id.low >> 60;
            id.low = id.low << 4 | (uint64_t)digit;
        }
    }
    *out = id;
    return true;
}

static bool parse_integer(span text, point_id *out) {
    uint64_t number = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned char)text.data[i] - '0';
        if (digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, digit, &number)) {
            return false;
        }
    }
    *out = point_id_of(number);
    return text.size > 0;
}

static status refuse(task *t, span text) {
    return fail(t, STATUS_INVALID,
                "id: expected an integer from 0 to %" PRIu64 " or a UUID, received %.*s",
                UINT64_MAX, (int)(text.size ? min_size(text.size, QUOTED_BYTES) : QUOTED_BYTES),
                text.size ? text.data : "nothing");
}

status point_id_parse(task *t, span text, point_id *out) {
    return point_id_parse_uuid(text, out) || parse_integer(text, out) ? STATUS_OK : refuse(t, text);
}

status point_id_from_json(task *t, const json *node, point_id *out) {
    if (!node) {
        return fail(t, STATUS_INVALID, "id is required");
    }
    json_type type = json_type_of(node);
    bool is_id = (type == JSON_STRING && point_id_parse_uuid(json_text(node), out)) ||
                 (type == JSON_NUMBER && parse_integer(json_source(node), out));
    return is_id ? STATUS_OK : refuse(t, json_source(node));
}

const char *point_id_format(point_id id, char text[POINT_ID_TEXT_BYTES]) {
    if (id.is_uuid) {
        snprintf(text, POINT_ID_TEXT_BYTES, "%08x-%04x-%04x-%04x-%012" PRIx64,
                 (unsigned)(id.high >> 32), (uint16_t)(id.high >> 16), (uint16_t)id.high,
                 (uint16_t)(id.low >> 48), id.low & UINT64_C(0xffffffffffff));
    } else {
        snprintf(text, POINT_ID_TEXT_BYTES, "%" PRIu64, id.low);
    }
    return text;
}

void json_put_point_id(json_writer *w, point_id id) {
    if (id.is_uuid) {
        char text[POINT_ID_TEXT_BYTES];
        json_put_string(w, point_id_format(id, text));
    } else {
        json_put_u64(w, id.low);
    }
}
