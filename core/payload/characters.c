#include "core/payload/characters.h"

#include <uchar.h>

#include "core/base/utf8.h"
#include "core/json/text.h"

/* U+FDFA decomposes into this many, and none into more. */
enum { LONGEST_DECOMPOSITION = 18 };

static bool lies_in(uint32_t code, uint32_t first, uint32_t last) {
    return code - first <= last - first;
}

static bool has_category(uint32_t code, utf8proc_category_t first, utf8proc_category_t last) {
    return lies_in(utf8proc_category((int32_t)code), first, last);
}

bool is_combining_mark(uint32_t code) {
    return code >= 0x300 && has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MC);
}

/* Vowel signs are letters to Unicode; accents, viramas and tone marks are not. Their combining
 * classes tell them apart: 0 for Indic vowels, 10 to 36 for Hebrew and Arabic ones, and so on. */
static bool is_vowel_sign(uint32_t code) {
    const utf8proc_property_t *property = utf8proc_get_property((int32_t)code);
    uint32_t place = (uint32_t)property->combining_class;
    return is_combining_mark(code) && !property->ignorable &&
           (place == 0 || (lies_in(place, 10, 132) && place != 107 && place != 122) ||
            lies_in(code, 0x610, 0x65f));
}

bool is_letter(uint32_t code) {
    if (code < 0x80) {
        return lies_in(code | 0x20, 'a', 'z');
    }
    return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) || is_vowel_sign(code);
}

bool is_letter_or_digit(uint32_t code) {
    return is_letter(code) ||
           (code < 0x80 ? lies_in(code, '0', '9')
                        : has_category(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO));
}

bool is_white_space(uint32_t code) {
    if (code <= 0x85) {
        return code == ' ' || lies_in(code, '\t', '\r') || code == 0x85;
    }
    return has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_unspaced(uint32_t code) {
    static const uint32_t blocks[][2] = {
        {0x0e00, 0x0eff},  /* Thai and Lao */
        {0x1000, 0x109f},  /* Burmese */
        {0x1780, 0x17ff},  /* Khmer */
        {0x3005, 0x312f},  /* kana and bopomofo */
        {0x31f0, 0x9fff},  /* ideographs */
        {0xf900, 0xfaff},  /* their variants */
        {0xff66, 0xff9f},  /* half-width kana */
        {0x20000, 0x3ffff} /* rare ideographs */
    };
    for (size_t i = 0; i < COUNT_OF(blocks) && code >= blocks[i][0]; i++) {
        if (code <= blocks[i][1]) {
            return true;
        }
    }
    return false;
}

size_t count_characters(span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        count += (text.data[i] & 0xc0) != 0x80;
    }
    return count;
}

span first_characters(span text, size_t count) {
    span rest = text;
    for (; count > 0 && rest.size > 0; count--) {
        utf8_take(&rest);
    }
    return span_between(text.data, rest.data);
}

static void append_character(buffer *out, uint32_t code) {
    char *room = buffer_room(out, 4);
    if (room) {
        out->size += (size_t)(utf8_encode(room, code) - room);
    }
}

static uint32_t lower_case_of(uint32_t code) {
    if (code < 0x80) {
        return lies_in(code, 'A', 'Z') ? code | 0x20 : code;
    }
    return (uint32_t)utf8proc_tolower((int32_t)code);
}

static bool has_case(uint32_t code) {
    return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT);
}

static bool is_ignored_by_case(uint32_t code) {
    return code == '\'' || code == '.' || code == ':' || code == U'’' || is_combining_mark(code);
}

static bool begins_with_case(span text) {
    uint32_t code = '.';
    while (text.size > 0 && is_ignored_by_case(code)) {
        code = utf8_take(&text);
    }
    return has_case(code);
}

void append_lower_case(span text, buffer *out) {
    for (uint32_t previous = 0; text.size > 0;) {
        uint32_t code = utf8_take(&text);
        bool is_final_sigma = code == U'Σ' && has_case(previous) && !begins_with_case(text);
        append_character(out, is_final_sigma ? U'ς' : lower_case_of(code));
        if (code == U'İ') {
            append_character(out, 0x307); /* its dot */
        }
        previous = is_ignored_by_case(code) ? previous : code;
    }
}

void append_folded_case(span text, buffer *out) {
    while (text.size > 0) {
        uint32_t code = utf8_take(&text);
        append_character(out, code == U'ς' ? U'σ' : lower_case_of(code));
    }
}

static size_t decompose(uint32_t code, int32_t parts[LONGEST_DECOMPOSITION]) {
    utf8proc_ssize_t count = utf8proc_decompose_char((int32_t)code, parts, LONGEST_DECOMPOSITION,
                                                     UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, NULL);
    return count > 0 ? (size_t)count : 0;
}

/* For the letters and marks of living languages that Unicode does not decompose. */
static const char *ascii_spelling(uint32_t code) {
    static const struct {
        const char32_t *characters;
        const char *spelling;
    } spellings[] = {
        {U"Æ", "AE"}, {U"æ", "ae"},    {U"Œ", "OE"},    {U"œ", "oe"},       {U"Þ", "TH"},
        {U"þ", "th"}, {U"ẞ", "SS"},    {U"ß", "ss"},    {U"ÐĐƉƊ", "D"},     {U"ðđɖɗ", "d"},
        {U"ØƆ", "O"}, {U"øɔ", "o"},    {U"Ħ", "H"},     {U"ħ", "h"},        {U"ŁĿ", "L"},
        {U"łŀ", "l"}, {U"ŊƝ", "N"},    {U"ŋɲŉ", "n"},   {U"Ŧ", "T"},        {U"ŧ", "t"},
        {U"Ə", "A"},  {U"ə", "a"},     {U"ƎƐ", "E"},    {U"ǝɛ", "e"},       {U"Ɓ", "B"},
        {U"ɓ", "b"},  {U"Ƙ", "K"},     {U"ƙ", "k"},     {U"ıɨ", "i"},       {U"ƒ", "f"},
        {U"ĸ", "q"},  {U"‐‑‒–—", "-"}, {U"‘’‚‛′", "'"}, {U"«»“”„″‹›", "\""}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        for (const char32_t *character = spellings[i].characters; *character; character++) {
            if (*character == code) {
                return spellings[i].spelling;
            }
        }
    }
    return NULL;
}

/* Appends nothing unless the whole character can be spelled in ASCII. */
static bool append_as_ascii(uint32_t code, buffer *out) {
    int32_t parts[LONGEST_DECOMPOSITION] = {(int32_t)code};
    bool is_plain = has_case(code) || lies_in(code, 0xff01, 0xff5e) ||
                    has_category(code, UTF8PROC_CATEGORY_NO, UTF8PROC_CATEGORY_NO);
    size_t count = is_plain && !ascii_spelling(code) ? decompose(code, parts) : 1;
    size_t before = out->size;
    for (size_t i = 0; i < count; i++) {
        uint32_t part = (uint32_t)parts[i];
        const char *spelling = part < 0x80 ? NULL : ascii_spelling(part);
        if (spelling) {
            buffer_append_text(out, spelling);
        } else if (part < 0x80) {
            append_character(out, part);
        } else if (i == 0 || !is_combining_mark(part)) {
            out->size = before;
            return false;
        }
    }
    return true;
}

void append_folded_to_ascii(span text, buffer *out) {
    while (text.size > 0) {
        uint32_t code = utf8_take(&text);
        if (code < 0x80 || !append_as_ascii(code, out)) {
            append_character(out, code);
        }
    }
}

/* Latin, Greek, Hebrew, Arabic and Thai. */
static bool has_optional_marks(uint32_t base) {
    return base < 0x400 || lies_in(base, 0x590, 0x6ff) || lies_in(base, 0xe00, 0xe7f);
}

void append_decomposed(span text, buffer *out) {
    for (uint32_t base = 0; text.size > 0;) {
        int32_t parts[LONGEST_DECOMPOSITION];
        size_t count = decompose(utf8_take(&text), parts);
        for (size_t i = 0; i < count; i++) {
            uint32_t part = (uint32_t)parts[i];
            bool is_mark = is_combining_mark(part);
            base = is_mark ? base : part;
            if (part == U'œ' || part == U'Œ' || part == U'æ' || part == U'Æ') {
                buffer_append_text(out, ascii_spelling(part));
            } else if (!is_mark || !has_optional_marks(base)) {
                append_character(out, part);
            }
        }
    }
}
