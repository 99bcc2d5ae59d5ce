/* Checks a payload's syntax in one pass, with no recursion and no allocation. */
#include "core/base/bitmap.h"
#include "core/base/utf8.h"
#include "core/json/escape.h"
#include "core/json/text.h"
#include "core/payload/payload.h"
#include "core/payload/scan.h"

/* Far more than a write can store: the parser stops at 1,000 levels, and a key adds 32. */
enum { MOST_LEVELS = 1 << 15 };

typedef struct {
    size_t depth;
    uint64_t is_object[MOST_LEVELS / 64];
} open_containers;

static bool take_byte(scanner *s, char wanted) {
    bool found = s->at < s->end && *s->at == wanted;
    s->at += found;
    return found;
}

static void skip_space(scanner *s) {
    while (take_byte(s, ' ') || take_byte(s, '\n') || take_byte(s, '\r') || take_byte(s, '\t')) {
    }
}

static bool take_mark(scanner *s, char mark) {
    skip_space(s);
    return take_byte(s, mark);
}

static bool take_word(scanner *s, const char *word) {
    bool found = span_starts_with(span_between(s->at, s->end), word);
    s->at += found ? strlen(word) : 0;
    return found;
}

static bool take_digits(scanner *s) {
    const char *start = s->at;
    while (s->at < s->end && (unsigned)(*s->at - '0') < 10) {
        s->at++;
    }
    return s->at > start;
}

static bool take_number(scanner *s) {
    take_byte(s, '-');
    if (!(take_byte(s, '0') || take_digits(s)) || (take_byte(s, '.') && !take_digits(s))) {
        return false;
    }
    if (!take_byte(s, 'e') && !take_byte(s, 'E')) {
        return true;
    }
    if (!take_byte(s, '+')) {
        take_byte(s, '-');
    }
    return take_digits(s);
}

/* From after the opening quote. */
static bool take_string(scanner *s) {
    for (const char *at = s->at; at && at < s->end;) {
        if (*at == '"') {
            s->at = at + 1;
            return true;
        }
        if (*at == '\\') {
            char character[4];
            at = json_unescape(at, s->end, &(char *){character});
        } else {
            size_t length = utf8_sequence_length(span_between(at, s->end));
            at = length > 0 && (unsigned char)*at >= ' ' ? at + length : NULL;
        }
    }
    return false;
}

static bool take_scalar(scanner *s) {
    if (take_byte(s, '"')) {
        return take_string(s);
    }
    return take_word(s, "true") || take_word(s, "false") || take_word(s, "null") || take_number(s);
}

static bool is_in_object(const open_containers *open) {
    return bitmap_get(open->is_object, open->depth - 1);
}

static bool push(open_containers *open, bool is_object) {
    if (open->depth == MOST_LEVELS) {
        return false;
    }
    if (open->depth % 64 == 0) {
        open->is_object[open->depth / 64] = 0;
    }
    (is_object ? bitmap_set : bitmap_clear)(open->is_object, open->depth++);
    return true;
}

bool payload_is_valid(span text) {
    if (text.size == 0) {
        return true;
    }
    scanner s = {text.data, text.data + text.size};
    open_containers open;
    open.depth = 0;
    if (!take_mark(&s, '{') || !push(&open, true)) {
        return false;
    }
    for (bool is_first = true; open.depth > 0;) {
        if (take_mark(&s, is_in_object(&open) ? '}' : ']')) {
            open.depth--;
            is_first = false;
            continue;
        }
        if (!is_first && !take_byte(&s, ',')) {
            return false;
        }
        if (is_in_object(&open) && !(take_mark(&s, '"') && take_string(&s) && take_mark(&s, ':'))) {
            return false;
        }
        is_first = take_mark(&s, '{') || take_byte(&s, '[');
        if (!(is_first ? push(&open, s.at[-1] == '{') : take_scalar(&s))) {
            return false;
        }
    }
    skip_space(&s);
    return s.at == s.end;
}
