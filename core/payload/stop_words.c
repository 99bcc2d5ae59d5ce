#include "core/payload/stop_words.h"

#include "core/json/text.h"

extern const char stop_words_text[];

bool stop_list_next(span *words, span *word) {
    const char *space = memchr(words->data, ' ', words->size);
    *word = space ? span_between(words->data, space) : *words;
    *words = span_after(*words, word->size + (space != NULL));
    return word->size > 0;
}

bool stop_list_find(span language, stop_list *out) {
    for (const char *line = stop_words_text, *end; (end = strchr(line, '\n')); line = end + 1) {
        stop_list list = {.words = span_between(line, end)};
        span short_name;
        stop_list_next(&list.words, &list.name);
        stop_list_next(&list.words, &short_name);
        if (*line != '#' &&
            (span_equals(language, list.name) || span_equals(language, short_name))) {
            *out = list;
            return true;
        }
    }
    return false;
}
