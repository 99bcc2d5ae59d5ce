#include "server/formats/import/csv_value.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "core/json/digits.h"
#include "core/json/number.h"
#include "core/json/text.h"

#define GAP_WORDS "nan -nan na n/a #n/a <na> null none \\n"
#define NO_BREAK_SPACE "\xc2\xa0"
#define MINUS_SIGN "\xe2\x88\x92"

bool csv_is_one_of(span text, const char *words) {
    for (const char *end = words + strlen(words); words < end;) {
        size_t size = strcspn(words, " ");
        if (size == text.size && strncasecmp(words, text.data, size) == 0) {
            return true;
        }
        words += size + 1;
    }
    return false;
}

span csv_trim(span text) {
    for (size_t before = SIZE_MAX; text.size > 0 && text.size != before;) {
        before = text.size;
        text = span_after(text, span_starts_with(text, NO_BREAK_SPACE) ? 2 : text.data[0] == ' ');
        if (text.size >= 2 && span_starts_with(span_after(text, text.size - 2), NO_BREAK_SPACE)) {
            text.size -= 2;
        }
        text.size -= text.size > 0 && text.data[text.size - 1] == ' ';
    }
    return text;
}

static span without_sign(span text, bool *negative) {
    size_t minus = span_starts_with(text, MINUS_SIGN) ? 3 : span_starts_with(text, "-");
    *negative = minus > 0;
    return span_after(text, minus ? minus : span_starts_with(text, "+"));
}

/* Also takes the blanks and the minus sign of typeset text. */
static bool read_value(span text, char point, double *value) {
    bool negative = false;
    text = without_sign(csv_trim(text), &negative);
    const char *end = text.data + text.size;
    if (text.size == 0 || text.data[0] == '-' || text.data[0] == '+' ||
        number_read(text.data, end, point, NUMBERS_DOUBLE_OR_GAP, value) != end) {
        return false;
    }
    *value = negative ? -*value : *value;
    return true;
}

static bool is_uuid(span text) {
    size_t digits = 0;
    for (size_t i = 0; i < text.size && text.size <= 36; i++) {
        digits += isxdigit((unsigned char)text.data[i]) != 0;
    }
    return digits == 32 && (text.size == 32 || (text.size == 36 && text.data[8] == '-'));
}

typedef struct {
    const char *at, *end;
    char point;
} list_reader;

static bool is_separator(char c, char point) {
    return c == ' ' || c == ';' || c == '|' || c == '\n' || c == '\r' || c == '\t' ||
           (c == ',' && point != ',');
}

/* Finds the values in [1, 2], (1, 2), {1,2}, [[1 2]], array([1., 2.], dtype=float32) or 1 2. */
static list_reader open_list(span text, char point) {
    text = csv_trim(text);
    const char *at = text.data;
    const char *end = at + text.size;
    if (span_starts_with(text, "array([") || span_starts_with(text, "tensor([")) {
        const char *close = memrchr(at, ']', text.size);
        at = memchr(at, '[', text.size);
        end = close ? close + 1 : end;
    }
    static const char opening[] = "[({";
    for (const char *bracket; end - at >= 2 && *at && (bracket = strchr(opening, *at)) &&
                              end[-1] == "])}"[bracket - opening];) {
        at++;
        end--;
    }
    /* Only semicolons between the values leave the comma free to be a decimal mark. */
    size_t size = (size_t)(end - at);
    bool has_commas = memchr(at, ',', size);
    bool is_bare = size == text.size;
    bool comma_is_point = has_commas && (memchr(at, ';', size) || (is_bare && point == ','));
    return (list_reader){at, end, comma_is_point && !memchr(at, '.', size) ? ',' : '.'};
}

/* Passes blanks and one other separator, so that an empty value is noticed. */
static bool list_has_more(list_reader *list, bool is_first) {
    for (bool parted = is_first; list->at < list->end; list->at++) {
        bool is_blank = (unsigned char)*list->at <= ' ';
        if (!is_separator(*list->at, list->point) || (parted && !is_blank)) {
            return true;
        }
        parted |= !is_blank;
    }
    return false;
}

/* NumPy 2 prints the items of a list as np.float32(0.5). */
static span take_word(list_reader *list) {
    const char *start = list->at;
    while (list->at < list->end && !is_separator(*list->at, list->point)) {
        list->at++;
    }
    span word = span_between(start, list->at);
    const char *open = span_starts_with(word, "np.") ? memchr(start, '(', word.size) : NULL;
    return open && list->at[-1] == ')' ? span_between(open + 1, list->at - 1) : word;
}

size_t csv_list_length(span text, char point) {
    list_reader list = open_list(text, point);
    size_t count = 0;
    for (; list_has_more(&list, count == 0); count++) {
        span word = take_word(&list);
        if (!read_value(word, list.point, &(double){0}) && !csv_is_one_of(word, GAP_WORDS " ...")) {
            return 0;
        }
    }
    return count;
}

cell_kind csv_classify(span text, char point) {
    if (text.size == 0) {
        return CELL_EMPTY;
    }
    text = csv_trim(text);
    point = point ? point : memchr(text.data, ',', text.size) ? ',' : '.';
    double value = 0;
    if (text.size == 32 && is_uuid(text) && !memchr(text.data, point, text.size)) {
        return CELL_UUID;
    }
    if (read_value(text, point, &value)) {
        span digits = without_sign(text, &(bool){false});
        bool is_whole =
            skip_digits(digits.data, digits.data + digits.size) == text.data + text.size;
        return isnan(value) ? CELL_GAP : is_whole ? CELL_INTEGER : CELL_REAL;
    }
    if (text.size == 0 || csv_is_one_of(text, GAP_WORDS)) {
        return CELL_GAP;
    }
    if (csv_is_one_of(text, "true false")) {
        return CELL_BOOLEAN;
    }
    if (is_uuid(text)) {
        return CELL_UUID;
    }
    bool has_brackets = open_list(text, point).at != text.data;
    return has_brackets && csv_list_length(text, point) > 0 ? CELL_LIST : CELL_TEXT;
}

bool csv_may_be_thousands(span text) {
    text = without_sign(csv_trim(text), &(bool){false});
    const char *end = text.data + text.size;
    const char *mark = skip_digits(text.data, end);
    return mark > text.data && mark - text.data <= 3 && text.data[0] != '0' && end - mark == 4 &&
           skip_digits(mark + 1, end) == end;
}

/* The number's fraction with its mark, which may be empty; or no data if it has no thousands. */
static span find_fraction(span text, char point, bool is_asked) {
    static const char *const marks[] = {
        ",", ".", "'", "\xe2\x80\x99", NO_BREAK_SPACE, "\xe2\x80\xaf", " "};
    text = without_sign(csv_trim(text), &(bool){false});
    const char *end = text.data + text.size;
    const char *start = skip_digits(text.data, end);
    if (start == text.data || start - text.data > 3 || text.data[0] == '0') {
        return (span){0};
    }
    for (size_t i = 0; i < COUNT_OF(marks) - !is_asked; i++) {
        size_t size = strlen(marks[i]);
        const char *at = start;
        while (span_starts_with(span_between(at, end), marks[i]) &&
               skip_digits(at + size, end) - at == (ptrdiff_t)size + 3) {
            at += size + 3;
        }
        bool has_fraction = end - at > 1 && (*at == '.' || *at == ',') && *at != marks[i][0] &&
                            skip_digits(at + 1, end) == end;
        if (at > start && (has_fraction || (at == end && marks[i][0] != point))) {
            return span_between(at, end);
        }
    }
    return (span){0};
}

bool csv_has_thousands(span text, char point, bool is_asked) {
    return text.size > 4 && find_fraction(text, point, is_asked).data;
}

status csv_drop_thousands(task *t, char point, span *text) {
    const char *fraction = find_fraction(*text, point, true).data;
    bool negative = false;
    span rest = without_sign(csv_trim(*text), &negative);
    char *plain = NULL;
    TRY(TASK_RESERVE(t, plain, text->size));
    char *next = plain;
    *next = '-';
    next += negative;
    for (const char *at = rest.data; at < rest.data + rest.size; at++) {
        if (at == fraction || is_digit(*at)) {
            *next++ = at == fraction ? point : *at;
        }
    }
    *text = span_between(plain, next);
    return STATUS_OK;
}

status csv_read_number(task *t, span text, char point, number_kind kind, void *cell) {
    const char *end = text.data + text.size;
    if (number_read(text.data, end, point, kind, cell) == end) {
        return STATUS_OK;
    }
    double value = NAN;
    bool is_known = read_value(text, point, &value) || (csv_classify(text, point) & CELL_MISSING);
    if (is_known && number_store(isnan(value) ? NAN : value, kind, cell)) {
        return STATUS_OK;
    }
    char other = point == '.' ? ',' : '.';
    if (!is_known && read_value(text, other, &value)) {
        return fail(t, STATUS_INVALID,
                    "got `%s`, but the file's decimal mark is `%c` (option decimal)",
                    excerpt_of(text).text, point);
    }
    if (csv_has_thousands(text, point, true)) {
        return fail(t, STATUS_INVALID,
                    "got `%s`: if it has thousands separators, say thousands=true",
                    excerpt_of(text).text);
    }
    return fail(t, STATUS_INVALID, "expected %s, got `%s`%s", number_kind_wording(kind),
                excerpt_of(text).text,
                span_equals(text, span_of("...")) ? ", where printing the array left out values"
                                                  : "");
}

status csv_read_list(task *t, span text, char point, const vector_shape *shape, void *cells) {
    list_reader list = open_list(text, point);
    size_t count = 0;
    for (double surplus = 0; list_has_more(&list, count == 0); count++) {
        void *cell = count < shape->size ? (char *)cells + count * number_bytes(shape->kind)
                                         : (void *)&surplus;
        const char *after = number_read(list.at, list.end, list.point, shape->kind, cell);
        if (after && (after == list.end || is_separator(*after, list.point))) {
            list.at = after;
        } else if (csv_read_number(t, take_word(&list), list.point, shape->kind, cell) !=
                   STATUS_OK) {
            return fail_within(t, STATUS_INVALID, "value %zu", count + 1);
        }
    }
    return count == shape->size
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "expected %zu values, got %zu", shape->size, count);
}

/* A leading zero or plus marks a code, such as a postcode or a telephone number. */
static bool is_quantity(span text, cell_kind kind, char point) {
    double value = 0;
    span digits = without_sign(csv_trim(text), &(bool){false});
    bool is_padded = digits.size > 1 && digits.data[0] == '0' && is_digit(digits.data[1]);
    bool is_code = is_padded || (kind == CELL_INTEGER && text.data[0] == '+');
    return (kind & CELL_NUMBER) && !is_code && read_value(text, point, &value) && isfinite(value);
}

/* Sets *out to the cell's text if that is a JSON array or object. */
static status find_json(task *t, csv_cell cell, span *out) {
    *out = (span){0};
    if (!span_starts_with(cell.text, "[") && !span_starts_with(cell.text, "{")) {
        return STATUS_OK;
    }
    span text;
    const json *root = NULL;
    TRY(csv_cell_text(t, cell, &text));
    status parsed = json_parse(t, text, &root);
    if (parsed == STATUS_OK && !json_holds_non_finite(root)) {
        *out = json_source(root);
    }
    return parsed == STATUS_NO_MEMORY ? parsed : STATUS_OK;
}

status csv_is_plain_text(task *t, csv_cell cell, char point, bool *out) {
    span container;
    TRY(find_json(t, cell, &container));
    *out = !(cell.kind & (CELL_MISSING | CELL_BOOLEAN)) && container.size == 0 &&
           !is_quantity(cell.text, cell.kind, point);
    return STATUS_OK;
}

/* Keeps the digits, in JSON's spelling. */
static void put_quantity(json_writer *w, span text, char point) {
    bool negative = false;
    text = without_sign(csv_trim(text), &negative);
    json_put_raw(w, span_of(negative ? "-" : ""));
    const char *end = text.data + text.size;
    const char *mark = memchr(text.data, point, text.size);
    if (!mark) {
        buffer_append(w->out, text.data, text.size);
        return;
    }
    buffer_append(w->out, text.data, (size_t)(mark - text.data));
    buffer_append_text(w->out, mark == text.data ? "0." : ".");
    buffer_append_text(w->out, mark + 1 < end && is_digit(mark[1]) ? "" : "0");
    buffer_append(w->out, mark + 1, (size_t)(end - mark - 1));
}

status csv_put_member(task *t, json_writer *w, span name, csv_cell cell, char point, bool as_text) {
    cell_kind kind = as_text && cell.text.size > 0 ? CELL_TEXT : csv_classify(cell.text, point);
    if (kind & CELL_MISSING) {
        return STATUS_OK;
    }
    span text = {0};
    if (!as_text) {
        TRY(find_json(t, cell, &text));
    }
    json_name_span(w, name);
    if (text.size > 0) {
        json_put_raw(w, text);
    } else if (kind == CELL_BOOLEAN) {
        json_put_bool(w, csv_is_one_of(csv_trim(cell.text), "true"));
    } else if (kind != CELL_TEXT && is_quantity(cell.text, kind, point)) {
        put_quantity(w, cell.text, point);
    } else {
        TRY(csv_cell_text(t, cell, &text));
        TRY(check_utf8(t, text));
        json_put_span(w, text);
    }
    return STATUS_OK;
}
