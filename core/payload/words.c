#include "core/payload/words.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "core/base/utf8.h"
#include "core/json/text.h"

/* The C library's Unicode tables. Without them, all that is not ASCII counts as a letter. */
static locale_t unicode;
static pthread_once_t unicode_loaded = PTHREAD_ONCE_INIT;

static void load_unicode(void) {
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static uint32_t take_character(span *rest) {
    size_t length = max_size(utf8_sequence_length(*rest), 1);
    const unsigned char *bytes = (const unsigned char *)rest->data;
    uint32_t code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    *rest = (span){rest->data + length, rest->size - length};
    return code;
}

/* Zero for a character that parts words. */
static uint32_t fold(uint32_t code) {
    if (code < 0x80) {
        return (code | 0x20) - 'a' < 26 || code - '0' < 10 ? code | 0x20 : 0;
    }
    pthread_once(&unicode_loaded, load_unicode);
    if (!unicode) {
        return code;
    }
    return iswalnum_l(code, unicode) ? towlower_l(code, unicode) : 0;
}

bool next_word(span *rest, buffer *word) {
    word->size = 0;
    while (rest->size > 0) {
        uint32_t folded = fold(take_character(rest));
        if (folded != 0) {
            char bytes[4];
            buffer_append(word, bytes, (size_t)(utf8_encode(bytes, folded) - bytes));
        } else if (word->size > 0) {
            break;
        }
    }
    return word->size > 0 && !word->failed;
}
