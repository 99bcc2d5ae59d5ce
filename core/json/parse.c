/* The strict scanner. It builds cJSON's tree, except inside arrays that hold only numbers, nulls
 * and other such arrays: those are checked and counted, and stay text. */
#include "core/base/limit.h"
#include "core/base/utf8.h"
#include "core/json/digits.h"
#include "core/json/escape.h"
#include "core/json/node.h"
#include "core/json/text.h"

/* Protects the stack, whatever the setting says. */
enum { DEEPEST = 1000 };

typedef struct {
    task *t;
    const char *start, *at, *end;
    size_t depth;
} scanner;

static status scan_value(scanner *s, json *node);

static status refuse(const scanner *s, const char *expected) {
    size_t line = 1;
    const char *line_start = s->start;
    for (const char *c = s->start; c < s->at; c++) {
        if (*c == '\n') {
            line++;
            line_start = c + 1;
        }
    }
    size_t column = (size_t)(s->at - line_start) + 1;
    if (s->at == s->end) {
        task_describe(s->t, "expected %s, but the text ends", expected);
    } else {
        span rest = {s->at, min_size((size_t)(s->end - s->at), 20)};
        task_describe(s->t, "expected %s, got `%s`", expected, excerpt_of(rest).text);
    }
    if (line == 1) {
        return fail_within(s->t, STATUS_INVALID, "invalid JSON at column %zu", column);
    }
    return fail_within(s->t, STATUS_INVALID, "invalid JSON at line %zu, column %zu", line, column);
}

static inline const char *skip_space(const char *at, const char *end) {
    while (at < end && is_json_space(*at)) {
        at++;
    }
    return at;
}

static inline char peek(scanner *s) {
    s->at = skip_space(s->at, s->end);
    return s->at < s->end ? *s->at : '\0';
}

static inline bool take(scanner *s, char c) {
    bool found = peek(s) == c;
    s->at += found;
    return found;
}

static bool take_word(scanner *s, const char *word) {
    bool found = span_starts_with(span_between(s->at, s->end), word);
    s->at += found ? strlen(word) : 0;
    return found;
}

/* The end of the number at `at`, or NULL if there is none. */
static inline const char *skip_number(const char *at, const char *end) {
    at += at < end && *at == '-';
    if (at == end || !is_digit(*at)) {
        return NULL;
    }
    if (*at++ != '0' && at < end && is_digit(*at)) {
        at = skip_digits(at, end);
    }
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = skip_digits(fraction, end);
        if (at == fraction) {
            return NULL;
        }
    }
    if (at < end && (*at | 0x20) == 'e') {
        const char *exponent = at + 1 + (end - at > 1 && (at[1] == '-' || at[1] == '+'));
        at = skip_digits(exponent, end);
        return at == exponent ? NULL : at;
    }
    return at;
}

static status unescape_string(scanner *s, const char *close, char *out, size_t *size) {
    char *next = out;
    while (s->at < close) {
        if (*s->at != '\\') {
            *next++ = *s->at++;
            continue;
        }
        const char *after = json_unescape(s->at, close, &next);
        if (!after) {
            return refuse(s, "a valid escape");
        }
        s->at = after;
    }
    *size = (size_t)(next - out);
    return STATUS_OK;
}

static status scan_string(scanner *s, char **out, size_t *size) {
    const char *at = ++s->at;
    bool has_escapes = false;
    while (at == s->end || *at != '"') {
        size_t length = at < s->end ? utf8_sequence_length(span_between(at, s->end)) : 0;
        if (length == 0 || (unsigned char)*at < ' ') {
            s->at = at;
            return refuse(s, at < s->end && length == 0 ? "UTF-8" : "a closing quote");
        }
        if (*at == '\\') {
            has_escapes = true;
            length += s->end - at > 1 && (at[1] == '"' || at[1] == '\\');
        }
        at += length;
    }
    *size = (size_t)(at - s->at);
    TRY(TASK_RESERVE(s->t, *out, *size + 1));
    if (has_escapes) {
        TRY(unescape_string(s, at, *out, size));
    } else {
        memcpy(*out, s->at, *size);
    }
    (*out)[*size] = '\0';
    s->at = at + 1;
    return STATUS_OK;
}

static status add_child(task *t, json *parent, const json *value) {
    json *child = NULL;
    TRY(TASK_RESERVE(t, child, 1));
    *child = *value;
    cJSON_AddItemToArray(&parent->item, &child->item);
    return STATUS_OK;
}

/* Gives nodes to the first items of an array, which have been checked already. */
static status expand_items(task *t, json *array, const char *end) {
    scanner s = {t, array->source.data, array->source.data + 1, end, 0};
    for (size_t i = 0; i < array->size; i++) {
        json item = {0};
        TRY(scan_value(&s, &item));
        TRY(add_child(t, array, &item));
        take(&s, ',');
    }
    return STATUS_OK;
}

/* Leaves are short and of every length, so they are checked eight bytes at a time, wherever their
 * ends fall. Passes whole numbers that a comma follows, with or without a space. */
static size_t skip_whole_numbers(scanner *s) {
    const uint64_t first_byte = 0x80;
    uint64_t after_other = first_byte;
    uint64_t after_leading_zero = 0;
    size_t count = 0;
    uint64_t after_comma = 0;
    const char *at = s->at;
    for (; s->end - at >= 8; at += 8) {
        uint64_t word = load_word(at, s->end);
        uint64_t others = bytes_other_than_digits(word);
        uint64_t commas = bytes_equal_to(word, ',');
        after_other |= others << 8;
        after_comma |= commas << 8;
        uint64_t leading_zeros = bytes_equal_to(word, '0') & after_other;
        after_leading_zero |= leading_zeros << 8;
        uint64_t marks = (commas & ~after_other) | (bytes_equal_to(word, ' ') & after_comma);
        if ((others & ~marks) | (after_leading_zero & ~others)) {
            break;
        }
        count += (commas >> 7) * EVERY_BYTE(1) >> 56;
        after_other = others >> 56;
        after_comma = commas >> 56;
        after_leading_zero = leading_zeros >> 56;
    }
    while (at > s->at && at[-1] != ',') {
        at--;
    }
    s->at = at;
    return count;
}

/* The fast path: passes each number that a comma follows at once. */
static size_t skip_numbers(scanner *s) {
    size_t count = skip_whole_numbers(s);
    const char *at = s->at;
    const char *end = s->end;
    for (;; count++) {
        const char *after = skip_number(skip_space(at, end), end);
        if (!after || after == end || *after != ',') {
            s->at = at;
            return count;
        }
        at = after + 1;
    }
}

static bool stays_text(const json *node) {
    return (node->item.type & (cJSON_Number | cJSON_NULL | cJSON_Array)) && !node->item.child;
}

static status scan_array(scanner *s, json *array) {
    array->item.type = cJSON_Array;
    if (take(s, ']')) {
        return STATUS_OK;
    }
    do {
        size_t skipped = array->item.child ? 0 : skip_numbers(s);
        array->size += skipped;
        array->cells += skipped;
        json item = {0};
        TRY(scan_value(s, &item));
        if (!array->item.child && !stays_text(&item)) {
            TRY(expand_items(s->t, array, s->end));
        }
        if (array->item.child || !stays_text(&item)) {
            TRY(add_child(s->t, array, &item));
        }
        array->size++;
        array->cells += item.item.type == cJSON_Array ? item.cells : 1;
        array->holds_non_finite |= item.holds_non_finite;
    } while (take(s, ','));
    return take(s, ']') ? STATUS_OK : refuse(s, "a comma or ]");
}

static status scan_object(scanner *s, json *object) {
    object->item.type = cJSON_Object;
    if (take(s, '}')) {
        return STATUS_OK;
    }
    do {
        json member = {0};
        if (peek(s) != '"') {
            return refuse(s, "a name in double quotes");
        }
        TRY(scan_string(s, &member.item.string, &member.key_size));
        if (!take(s, ':')) {
            return refuse(s, "a colon");
        }
        TRY(scan_value(s, &member));
        TRY(add_child(s->t, object, &member));
        object->size++;
        object->holds_non_finite |= member.holds_non_finite;
    } while (take(s, ','));
    return take(s, '}') ? STATUS_OK : refuse(s, "a comma or }");
}

static status scan_container(scanner *s, json *node) {
    TRY(limit_check(s->t, LIMIT_NESTING, ++s->depth));
    if (s->depth > DEEPEST) {
        return fail(s->t, STATUS_TOO_LARGE, "JSON cannot nest more than %d deep", DEEPEST);
    }
    TRY(*s->at++ == '[' ? scan_array(s, node) : scan_object(s, node));
    s->depth--;
    return STATUS_OK;
}

static status scan_scalar(scanner *s, json *node) {
    const char *after = skip_number(s->at, s->end);
    if (after) {
        node->item.type = cJSON_Number;
        s->at = after;
    } else if (take_word(s, "null")) {
        node->item.type = cJSON_NULL;
    } else if (take_word(s, "true")) {
        node->item.type = cJSON_True;
    } else if (take_word(s, "false")) {
        node->item.type = cJSON_False;
    } else if (take_word(s, "NaN") || take_word(s, "Infinity") || take_word(s, "-Infinity")) {
        node->item.type = cJSON_Number;
        node->holds_non_finite = true;
    } else {
        return refuse(s, "a value");
    }
    return STATUS_OK;
}

static status scan_value(scanner *s, json *node) {
    char first = peek(s);
    node->source.data = s->at;
    if (first == '[' || first == '{') {
        TRY(scan_container(s, node));
    } else if (first == '"') {
        node->item.type = cJSON_String;
        TRY(scan_string(s, &node->item.valuestring, &node->size));
    } else {
        TRY(scan_scalar(s, node));
    }
    node->source.size = (size_t)(s->at - node->source.data);
    return STATUS_OK;
}

status json_parse(task *t, span text, const json **out) {
    const char *start = text.size ? text.data : "";
    scanner s = {t, start, start, start + text.size, 0};
    json *root = NULL;
    TRY(TASK_NEW(t, root, 1));
    take_word(&s, UTF8_BOM);
    TRY(scan_value(&s, root));
    s.at = skip_space(s.at, s.end);
    if (s.at != s.end) {
        return refuse(&s, "the end of the text");
    }
    *out = root;
    return STATUS_OK;
}

status json_children(task *t, const json *container, const json **first) {
    *first = container ? (const json *)container->item.child : NULL;
    if (!container || *first || json_count(container) == 0) {
        return STATUS_OK;
    }
    /* The document is left as it is: it may be shared, or outlive the caller's task_rewind(). */
    json expanded = *container;
    TRY(expand_items(t, &expanded, container->source.data + container->source.size));
    *first = (const json *)expanded.item.child;
    return STATUS_OK;
}
