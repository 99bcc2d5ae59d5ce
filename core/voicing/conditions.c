/* Reads the values of filters, and translates them into the collection's filter language. */
#include "core/voicing/conditions.h"

#include <stdlib.h>

#include "core/json/text.h"
#include "core/voicing/voicing.h"

typedef enum {
    TEST_AT_LEAST,
    TEST_AT_MOST,
    TEST_SHARE_AT_LEAST,
    TEST_SHARE_AT_MOST,
    TEST_COUNT,
    TEST_FLAG,
    TEST_NOTE,
    TEST_INVERSION,
    TEST_TYPE,
    TEST_STRING,
    TEST_STRING_SET
} test_kind;

#define CONDITION_ROW(name, key, test) {#name, #key, TEST_##test},
static const struct {
    const char *name, *key;
    test_kind test;
} table[CONDITION_COUNT] = {VOICING_CONDITIONS(CONDITION_ROW)};

static const char *const expectations[] = {
    [TEST_AT_LEAST] = "a whole number from 0 to 99",
    [TEST_AT_MOST] = "a whole number from 0 to 99",
    [TEST_SHARE_AT_LEAST] = "a number from 0 to 1",
    [TEST_SHARE_AT_MOST] = "a number from 0 to 1",
    [TEST_COUNT] = "a whole number, true for any or false for none",
    [TEST_FLAG] = "true or false",
    [TEST_NOTE] = "a note without an octave, such as E, F# or Bb",
    [TEST_INVERSION] = "0 (or root), 1, 2 or 3",
    [TEST_TYPE] = "close, drop2, drop3 or shell",
    [TEST_STRING] = "a string's number, where 1 is the last of the tuning",
    [TEST_STRING_SET] = "the numbers of strings, such as 5432, 6,4,3,2 or 2-5",
};

/* Each reader gives this for a value that it cannot read. */
enum { UNREADABLE = -1 };

const char *condition_name(condition which) {
    return table[which].name;
}

static bool is_word(span text, const char *word) {
    return take_word(&text, word) && text.size == 0;
}

static int read_flag(span text) {
    if (is_word(text, "true") || is_word(text, "yes")) {
        return 1;
    }
    return is_word(text, "false") || is_word(text, "no") ? 0 : UNREADABLE;
}

static double read_number(span text, double most, bool whole) {
    char digits[32] = "";
    if (text.size == 0 || text.size >= sizeof digits) {
        return UNREADABLE;
    }
    memcpy(digits, text.data, text.size);
    char *end = NULL;
    double number = strtod(digits, &end);
    bool fits = end == digits + text.size && number >= 0 && number <= most;
    return fits && (!whole || number == (int)number) ? number : UNREADABLE;
}

static int read_inversion(span text) {
    static const char *const names[] = {"root", "first", "second", "third"};
    for (size_t inversion = 0; inversion < COUNT_OF(names); inversion++) {
        if (is_word(text, names[inversion])) {
            return (int)inversion;
        }
    }
    return (int)read_number(text, 3, true);
}

/* "drop 2", "drop-2" and "drop_2" are drop2. */
static int read_type(span text) {
    char joined[16];
    size_t size = 0;
    for (size_t i = 0; i < text.size && size < sizeof joined; i++) {
        if (text.data[i] != ' ' && text.data[i] != '-' && text.data[i] != '_') {
            joined[size++] = text.data[i];
        }
    }
    for (voicing_type type = 0; type < TYPE_NONE; type++) {
        if (is_word((span){joined, size}, voicing_type_name(type))) {
            return (int)type;
        }
    }
    return UNREADABLE;
}

static int read_string(char digit) {
    return digit >= '1' && digit <= '0' + MAX_STRINGS ? digit - '0' : UNREADABLE;
}

/* Digits, with or without separators or JSON's brackets. Just two with a dash are a range. */
static int read_string_set(span text) {
    if (text.size == 3 && text.data[1] == '-') {
        int a = read_string(text.data[0]);
        int b = read_string(text.data[2]);
        return a < 0 || b < 0 ? UNREADABLE : (2 << (a > b ? a : b)) - (1 << (a < b ? a : b));
    }
    int set = 0;
    for (size_t i = 0; i < text.size; i++) {
        int string = read_string(text.data[i]);
        if (string > 0 && !(set & 1 << string)) {
            set |= 1 << string;
        } else if (text.data[i] == '\0' || !strchr("[], -\t\r\n", text.data[i])) {
            return UNREADABLE;
        }
    }
    return set ? set : UNREADABLE;
}

static double read_value(test_kind test, span text) {
    switch (test) {
    case TEST_SHARE_AT_LEAST:
    case TEST_SHARE_AT_MOST: return read_number(text, 1, false);
    case TEST_FLAG: return read_number(text, 1, true);
    case TEST_NOTE: return pitch_parse(text);
    case TEST_INVERSION: return read_inversion(text);
    case TEST_TYPE: return read_type(text);
    case TEST_STRING: return text.size == 1 ? read_string(text.data[0]) : UNREADABLE;
    case TEST_STRING_SET: return read_string_set(text);
    default: return read_number(text, 99, true);
    }
}

static status refuse_value(task *t, const char *name, test_kind test, span value) {
    return fail(t, STATUS_INVALID, "%s: expected %s, got \"%s\"", name, expectations[test],
                excerpt_of(value).text);
}

status flag_parse(task *t, const char *name, span value, bool *out) {
    double flag = read_flag(value) != UNREADABLE ? read_flag(value) : read_value(TEST_FLAG, value);
    *out = flag > 0;
    return flag < 0 ? refuse_value(t, name, TEST_FLAG, value) : STATUS_OK;
}

status conditions_set(task *t, conditions *where, condition which, span value) {
    test_kind test = table[which].test;
    int flag = test == TEST_FLAG || test == TEST_COUNT ? read_flag(value) : UNREADABLE;
    double number = flag != UNREADABLE ? flag : read_value(test, value);
    if (number < 0) {
        return refuse_value(t, table[which].name, test, value);
    }
    where->values[which].given = true;
    where->values[which].is_flag = flag != UNREADABLE || test == TEST_FLAG;
    where->values[which].number = number;
    return STATUS_OK;
}

bool conditions_any(const conditions *where) {
    for (condition which = 0; which < CONDITION_COUNT; which++) {
        if (where->values[which].given) {
            return true;
        }
    }
    return false;
}

static void write_value(json_writer *w, const conditions *where, condition which) {
    double number = where->values[which].number;
    if (where->values[which].is_flag) {
        json_put_bool(w, number > 0);
    } else if (table[which].test == TEST_NOTE) {
        json_put_string(w, pitch_name((int)number));
    } else if (table[which].test == TEST_TYPE) {
        json_put_string(w, voicing_type_name((voicing_type)number));
    } else if (table[which].test == TEST_STRING_SET) {
        json_begin_array(w);
        for (int string = MAX_STRINGS; string > 0; string--) {
            if ((int)number & 1 << string) {
                json_put_i64(w, string);
            }
        }
        json_end_array(w);
    } else if (number == (int)number) {
        json_put_i64(w, (int)number);
    } else {
        json_put_double(w, number);
    }
}

void conditions_write(json_writer *w, const conditions *where) {
    json_begin_object(w);
    for (condition which = 0; which < CONDITION_COUNT; which++) {
        if (where->values[which].given) {
            write_value(json_name(w, table[which].name), where, which);
        }
    }
    json_end_object(w);
}

static void write_note_match(json_writer *w, const char *key, int pitch) {
    json_put_string(json_name(w, "key"), key);
    json_begin_object(json_name(w, "match"));
    json_begin_array(json_name(w, "any"));
    json_put_string(w, pitch_sharp_name(pitch));
    json_put_string(w, pitch_flat_name(pitch));
    json_end_array(w);
    json_end_object(w);
}

static void write_test(json_writer *w, const conditions *where, condition which) {
    test_kind test = table[which].test;
    double number = where->values[which].number;
    if (test == TEST_NOTE) {
        write_note_match(w, table[which].key, (int)number);
        return;
    }
    bool any_or_none = test == TEST_COUNT && where->values[which].is_flag;
    json_put_string(json_name(w, "key"), table[which].key);
    if (test == TEST_AT_LEAST || test == TEST_SHARE_AT_LEAST || (any_or_none && number > 0)) {
        json_begin_object(json_name(w, "range"));
        json_put_double(json_name(w, "gte"), number);
    } else if (test == TEST_AT_MOST || test == TEST_SHARE_AT_MOST || any_or_none) {
        json_begin_object(json_name(w, "range"));
        json_put_double(json_name(w, "lte"), number);
    } else {
        json_begin_object(json_name(w, "match"));
        write_value(json_name(w, "value"), where, which);
    }
    json_end_object(w);
}

static bool tests_payload(const conditions *where, condition which, bool by_chord) {
    return where->values[which].given && !(by_chord && which == WHERE_inversion) &&
           table[which].key[0] != '\0';
}

status conditions_filter(task *t, const conditions *where, bool by_chord, const json *also,
                         const filter **out) {
    /* Alone first, so that a refusal describes what the user wrote. */
    TRY(filter_parse(t, also, out));
    bool tests_any = false;
    for (condition which = 0; which < CONDITION_COUNT; which++) {
        tests_any |= tests_payload(where, which, by_chord);
    }
    if (!tests_any) {
        return STATUS_OK;
    }
    buffer *text = NULL;
    TRY(buffer_create(t, &text));
    json_writer w = {.out = text};
    json_begin_object(&w);
    json_begin_array(json_name(&w, "must"));
    for (condition which = 0; which < CONDITION_COUNT; which++) {
        if (tests_payload(where, which, by_chord)) {
            json_begin_object(&w);
            write_test(&w, where, which);
            json_end_object(&w);
        }
    }
    if (also) {
        json_put_raw(&w, json_source(also));
    }
    json_end_array(&w);
    json_end_object(&w);
    TRY(buffer_status(t, text));
    const json *node = NULL;
    TRY(json_parse(t, buffer_span(text), &node));
    return filter_parse(t, node, out);
}

pitch_set conditions_basses(const conditions *where, const chord *c) {
    pitch_set basses = 0;
    for (int pitch = 0; pitch < OCTAVE; pitch++) {
        bool inverts = !where->values[WHERE_inversion].given ||
                       chord_inversion(c, pitch) == (int)where->values[WHERE_inversion].number;
        basses |= inverts && (c->bass == NO_PITCH || c->bass == pitch) ? pitch_bit(pitch) : 0;
    }
    return basses;
}
