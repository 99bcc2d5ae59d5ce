#include "core/filter/phrase.h"

struct phrase {
    size_t length;
    uint32_t *codes;
    size_t *borders; /* of the first i + 1 codes: the longest start that is also their end */
};

static size_t advance(const phrase *p, size_t matched, uint32_t code) {
    while (matched > 0 && p->codes[matched] != code) {
        matched = p->borders[matched - 1];
    }
    return matched + (p->codes[matched] == code);
}

status phrase_create(task *t, const condition *test, const column *c, const phrase **out) {
    phrase *p = NULL;
    *out = NULL;
    TRY(TASK_NEW(t, p, 1));
    TRY(TASK_NEW(t, p->codes, test->count));
    TRY(TASK_NEW(t, p->borders, test->count));
    for (size_t i = 0; i < test->count; i++) {
        p->codes[i] = lexicon_find(&c->texts, test->operands[i].text);
        if (p->codes[i] == NO_CODE) {
            return STATUS_OK;
        }
        p->borders[i] = i == 0 ? 0 : advance(p, p->borders[i - 1], p->codes[i]);
    }
    p->length = test->count;
    *out = p->length > 0 ? p : NULL;
    return STATUS_OK;
}

bool phrase_occurs(const phrase *p, const column *c, size_t first, size_t end) {
    size_t matched = 0;
    for (size_t at = first; at < end && matched < p->length; at++) {
        matched = c->types[at] == CELL_TEXT ? advance(p, matched, c->low[at]) : 0;
    }
    return matched == p->length;
}
