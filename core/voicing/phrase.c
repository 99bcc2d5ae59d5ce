/* Reads a line of words from left to right. At each word it takes a term of the vocabulary, a
 * change to the last chord, or else the longest chord symbol. What is left is refused if it could
 * bear on a chord, and otherwise reported. Nothing is guessed at. */
#include <ctype.h>

#include "core/base/buffer.h"
#include "core/json/text.h"
#include "core/voicing/leftovers.h"
#include "core/voicing/vocabulary.h"

enum { MAX_SYMBOL_WORDS = 12 };

#define CONNECTORS "to|into|then|and"
#define FORM "shape|shaped|form"

/* A chord, and the words that name it. */
typedef struct {
    size_t first, end;
    bool is_amended;
    chord chord;
} mention;

typedef struct {
    sentence s;
    bool from_url;
    voicing_query *query;
    mention chords[MAX_PROGRESSION_CHORDS];
    size_t chord_count;
    shape diagram;
    size_t diagram_count;
    bool is_power;
} reader;

static void mark(sentence *s, size_t first, size_t end, bool understood) {
    for (size_t at = first; at < end; at++) {
        s->understood[at] = understood;
    }
}

static bool is_capitalised(const sentence *s, size_t at) {
    return isupper((unsigned char)s->words[at].data[0]);
}

/* These would read as chords, but are only words. */
static bool is_plain_word(const sentence *s, size_t at) {
    return sentence_has(s, at, "do|go|ah|eh|ho") ||
           (sentence_has(s, at, "am") &&
            (sentence_has(s, at - 1, "i") || sentence_has(s, at + 1, "i")));
}

/* B9 after a chord is another chord, where b9 is its flat ninth. */
static bool starts_chord(task *t, const sentence *s, size_t at) {
    chord c;
    span before = s->words[at - 1];
    bool follows_fifth = before.data[before.size - 1] == '5' && sentence_has(s, at, "b5");
    return (is_capitalised(s, at) || follows_fifth) &&
           chord_parse(t, s->words[at], &c) == STATUS_OK;
}

/* In "C 2 ways" the number counts something else. */
static bool is_count(task *t, const sentence *s, size_t at) {
    int number = word_number(s->words[at]);
    size_t next = at + 1;
    return number >= 2 && number <= 6 && s->words[at].data[-1] == ' ' && next < s->count &&
           !sentence_has(s, at - 1, "sus|suspended|add|added|flat|sharp|no|minor|major") &&
           !sentence_has(s, next, CONNECTORS "|with|chord|9|nine") &&
           vocabulary_match(s, next).words.length == 0 && !starts_chord(t, s, next);
}

/* Where a symbol that includes the word before `at` has to end, at the latest. */
static size_t symbol_limit(task *t, const sentence *s, size_t at) {
    size_t limit = min_size(s->count, at + MAX_SYMBOL_WORDS);
    while (at < limit && !s->understood[at] && !starts_chord(t, s, at) &&
           vocabulary_match(s, at).words.length == 0 && !is_count(t, s, at)) {
        at++;
    }
    return at;
}

/* These two give the word after those that they took, which is `first` if they took none. */

static size_t take_chord(task *t, reader *r, size_t first) {
    const sentence *s = &r->s;
    if (is_plain_word(s, first)) {
        return first;
    }
    for (size_t end = symbol_limit(t, s, first + 1); end > first; end--) {
        span text = sentence_text(s, first, end - first);
        chord c;
        if ((r->from_url ? chord_parse_from_url : chord_parse)(t, text, &c) == STATUS_OK) {
            r->chords[r->chord_count++] = (mention){.first = first, .end = end, .chord = c};
            return end;
        }
    }
    return first;
}

/* "with a flat five", and after it "and a sharp nine". */
static size_t take_amendment(task *t, reader *r, size_t first) {
    const sentence *s = &r->s;
    if (r->chord_count == 0) {
        return first;
    }
    mention *last = &r->chords[r->chord_count - 1];
    bool continues = last->is_amended && last->end == first && sentence_has(s, first, "and");
    if (!continues && !sentence_has(s, first, "with|plus")) {
        return first;
    }
    size_t start = first + 1;
    start += sentence_has(s, start, "a|an|the") && !is_capitalised(s, start);
    for (size_t end = symbol_limit(t, s, start); end > start; end--) {
        if (chord_amend(&last->chord, sentence_text(s, start, end - start))) {
            last->end = end;
            last->is_amended = true;
            return end;
        }
    }
    return first;
}

/* First, so that the vocabulary takes no fret of "from 3-2-0-0-0-3". */
static void take_diagrams(task *t, reader *r) {
    sentence *s = &r->s;
    for (size_t at = 0; at < s->count; at++) {
        shape found;
        bool names_strings = sentence_match(s, at, "strings|set $strings").length > 0;
        size_t length = names_strings ? 0 : sentence_diagram(t, s, at, &found);
        if (length > 0) {
            r->diagram = found;
            r->diagram_count++;
            mark(s, at, at + length, true);
        }
        at += names_strings ? 1 : max_size(length, 1) - 1;
    }
}

static status take_words(task *t, reader *r) {
    sentence *s = &r->s;
    take_diagrams(t, r);
    for (size_t at = 0; at < s->count;) {
        term found = vocabulary_match(s, at);
        size_t end = at + found.words.length;
        if (end > at) {
            TRY(vocabulary_apply(t, s, &found, r->query, &r->is_power));
        } else if (!s->understood[at]) {
            end = take_amendment(t, r, at);
            end = end > at ? end : take_chord(t, r, at);
        }
        mark(s, at, end, true);
        at = max_size(end, at + 1);
    }
    return STATUS_OK;
}

static void drop_chord(reader *r, size_t index) {
    r->chord_count--;
    memmove(&r->chords[index], &r->chords[index + 1], (r->chord_count - index) * sizeof(mention));
}

/* Whether one chord leads to the next: side by side, or with "to", "then a" and the like. */
static bool are_connected(const sentence *s, const mention *from, const mention *to) {
    size_t at = from->end;
    while (at < to->first && sentence_has(s, at, CONNECTORS)) {
        at++;
    }
    return at == to->first ||
           (at > from->end && at + 1 == to->first && sentence_has(s, at, "a|an|the"));
}

/* As in "A barre chord in the E shape". */
static bool precedes_form(const reader *r, const mention *m) {
    size_t at = m->end;
    while (sentence_has(&r->s, at, "barre|bar|barred|chord|with|in|using|a|an|the")) {
        at++;
    }
    return sentence_has(&r->s, at, "c|g|e|d") && sentence_has(&r->s, at + 1, FORM);
}

static bool has_only_chords(const reader *r) {
    size_t words = 0;
    for (size_t i = 0; i < r->chord_count; i++) {
        words += r->chords[i].end - r->chords[i].first;
    }
    return words == r->s.count;
}

/* "a" is the chord A where it is the only one, or stands in a row of chords like itself. */
static bool is_article(const reader *r, size_t index) {
    const sentence *s = &r->s;
    const mention *m = &r->chords[index];
    bool is_capital = is_capitalised(s, m->first);
    if (m->end > m->first + 1 || !sentence_has(s, m->first, "a") || (is_capital && m->first > 0) ||
        r->chord_count + r->diagram_count == 1) {
        return false;
    }
    bool follows = index > 0 && are_connected(s, m - 1, m);
    if (index + 1 == r->chord_count || !are_connected(s, m, m + 1)) {
        return !follows && !(is_capital && (sentence_has(s, m->end, FORM) || precedes_form(r, m)));
    }
    if (m[1].first > m->end || (r->chord_count > 2 && has_only_chords(r))) {
        return false;
    }
    return (!is_capital && is_capitalised(s, m[1].first) && (!follows || m[-1].end < m->first)) ||
           (!follows && sentence_has(s, m[1].end, "chord|voicing|shape")) ||
           (m->first > 0 && r->chord_count == 2);
}

/* Takes out what only looked like a chord: articles, and the E of "E shape". */
static status sift_chords(task *t, reader *r) {
    for (size_t i = 0; i < r->chord_count;) {
        if (is_article(r, i)) {
            mark(&r->s, r->chords[i].first, r->chords[i].end, false);
            drop_chord(r, i);
        } else {
            i++;
        }
    }
    for (size_t i = 0; i < r->chord_count && r->chord_count > 1; i++) {
        const mention *m = &r->chords[i];
        if ((i == 0 || r->chord_count == 2) && sentence_has(&r->s, m->end, FORM)) {
            mark(&r->s, m->end, m->end + 1, true);
            span letter = span_of(pitch_name(m->chord.root));
            drop_chord(r, i);
            return conditions_set(t, &r->query->where, WHERE_caged, letter);
        }
    }
    return STATUS_OK;
}

static status refuse_words(task *t, const sentence *s, size_t first, size_t end, const char *how) {
    return fail(t, STATUS_INVALID, "could not read \"%s\" in \"%s\"%s",
                excerpt_of(sentence_text(s, first, end - first)).text, excerpt_of(s->text).text,
                how);
}

#define LOST_PLUS "; in a URL a + becomes a space, so write %2B or aug, or else leave the space out"

/* C+ and C7+ end in a +, which shows as a space that parts no two words. */
static bool may_have_lost_plus(const reader *r, const mention *m) {
    span last = r->s.words[m->end - 1];
    span after = span_between(last.data + last.size, r->s.text.data + r->s.text.size);
    return r->from_url && (m->chord.degrees & (MAJOR_THIRD | FIFTH)) == (MAJOR_THIRD | FIFTH) &&
           m->chord.bass == NO_PITCH && take_word(&after, " ") &&
           (after.size == 0 || strchr(" ,", after.data[0]));
}

static status check_leftovers(task *t, const reader *r) {
    const sentence *s = &r->s;
    for (size_t at = 0, next = 0; at < s->count; at++) {
        next += next < r->chord_count && r->chords[next].end < at;
        bool follows_chord = next < r->chord_count && r->chords[next].end == at;
        if (!s->understood[at] && leftover_matters(t, s, at, follows_chord)) {
            bool was_plus =
                r->from_url && follows_chord && isdigit((unsigned char)*s->words[at].data);
            return refuse_words(t, s, at, at + 1, was_plus ? LOST_PLUS : "");
        }
    }
    return STATUS_OK;
}

static status check_chords(task *t, reader *r) {
    sentence *s = &r->s;
    bool has_capital = false;
    for (size_t i = 0; i < r->chord_count; i++) {
        has_capital |= is_capitalised(s, r->chords[i].first);
    }
    for (size_t i = 0; i < r->chord_count; i++) {
        const mention *m = &r->chords[i];
        if (may_have_lost_plus(r, m)) {
            return fail(t, STATUS_INVALID, "could not read the space after \"%s\"%s",
                        excerpt_of(s->words[m->end - 1]).text, LOST_PLUS);
        }
        /* Beside G7, "a flat nine" may be its b9, or the chord Ab9. */
        if (has_capital && m->end > m->first + 1 && span_equals(s->words[m->first], span_of("a"))) {
            return refuse_words(t, s, m->first, m->end,
                                "; write a chord as Ab7, and a change as \"with a flat nine\"");
        }
        if (i > 0 && !are_connected(s, m - 1, m)) {
            return refuse_words(t, s, m[-1].end, m->end,
                                "; write a progression as Dm7 G7 Cmaj7, and a bass as C/E");
        }
        mark(s, i > 0 ? m[-1].end : m->first, m->first, true);
    }
    return STATUS_OK;
}

/* Applies the words that changed every chord, wherever they stood. */
static status settle_chord(task *t, const reader *r, chord *c) {
    char symbol[SYMBOL_BYTES];
    if (r->is_power && (c->degrees & ~MAJOR_THIRD) != (ROOT | FIFTH)) {
        return fail(t, STATUS_INVALID, "a power chord has only a root and a fifth, but got %s",
                    chord_format(c, symbol));
    }
    c->degrees &= r->is_power ? ~THIRDS : ~0;
    const conditions *where = &r->query->where;
    if (!where->values[WHERE_bass].given) {
        return STATUS_OK;
    }
    if (r->chord_count > 1) {
        return fail(t, STATUS_INVALID, "in a progression, write a chord's bass as in C/E");
    }
    int bass = (int)where->values[WHERE_bass].number;
    if (c->bass == NO_PITCH && !(chord_degree_of(c, bass) & c->degrees)) {
        c->bass = bass;
    }
    return STATUS_OK;
}

static status fill_query(task *t, const reader *r) {
    voicing_query *query = r->query;
    chord *chords = NULL;
    TRY(TASK_RESERVE(t, chords, r->chord_count));
    for (size_t i = 0; i < r->chord_count; i++) {
        chords[i] = r->chords[i].chord;
        TRY(settle_chord(t, r, &chords[i]));
    }
    query->by_chord = r->chord_count > 0;
    query->chord = query->by_chord ? chords[0] : (chord){0};
    query->like = query->progression.start = r->diagram;
    query->progression.chords = chords;
    query->progression.count = r->chord_count > 1 ? r->chord_count : 0;
    query->progression.has_start = query->by_chord && r->diagram_count > 0;

    span *ignored = NULL;
    TRY(TASK_RESERVE(t, ignored, r->s.count));
    query->ignored = ignored;
    for (size_t at = 0; at < r->s.count; at++) {
        bool leads_to_start =
            query->progression.has_start && sentence_has(&r->s, at, "from|start|starting|at");
        if (!r->s.understood[at] && !leftover_is_filler(r->s.words[at]) && !leads_to_start) {
            ignored[query->ignored_count++] = r->s.words[at];
        }
    }
    return STATUS_OK;
}

static status read_line(task *t, const fretboard *board, span line, reader *r) {
    TRY(sentence_split(t, board, line, &r->s));
    TRY(take_words(t, r));
    TRY(sift_chords(t, r));
    if (r->chord_count + r->diagram_count == 0) {
        return fail(t, STATUS_INVALID,
                    "expected a chord such as Am7 or a diagram of %d strings among the words, got "
                    "\"%s\"",
                    board->strings, excerpt_of(line).text);
    }
    TRY(check_leftovers(t, r));
    TRY(check_chords(t, r));
    if (r->diagram_count > 1 || (r->diagram_count == 1 && r->chord_count == 1)) {
        return fail(t, STATUS_INVALID,
                    "expected one chord, one diagram, or a progression and its first diagram, got "
                    "\"%s\"",
                    excerpt_of(line).text);
    }
    return fill_query(t, r);
}

/* Adds to a refusal what the line would mean with its spelling corrected, if anything. */
static status suggest(task *t, const char *reason, const reader *refused, size_t most_chords) {
    span respelt;
    TRY(reason ? leftovers_respell(t, &refused->s, &respelt) : STATUS_NO_MEMORY);
    voicing_query query = {0};
    reader *r = NULL;
    TRY(TASK_NEW(t, r, 1));
    r->query = &query;
    if (read_line(t, refused->s.board, respelt, r) != STATUS_OK || !query.by_chord ||
        r->chord_count > most_chords) {
        return fail(t, STATUS_INVALID, "%s", reason);
    }
    buffer *symbols = NULL;
    TRY(buffer_create(t, &symbols));
    for (size_t i = 0; i < r->chord_count; i++) {
        char symbol[SYMBOL_BYTES];
        buffer_printf(symbols, " %s", chord_format(&query.progression.chords[i], symbol));
    }
    TRY(buffer_status(t, symbols));
    return fail(t, STATUS_INVALID, "%s; did you mean%.*s?", reason, (int)symbols->size,
                symbols->data);
}

static status read_phrase(task *t, const fretboard *board, span phrase, bool from_url,
                          voicing_query *query) {
    reader *r = NULL;
    TRY(TASK_NEW(t, r, 1));
    r->from_url = from_url;
    r->query = query;
    status outcome = read_line(t, board, phrase, r);
    if (outcome != STATUS_INVALID || r->s.count == 0) {
        return outcome;
    }
    return suggest(t, task_copy_text(t, span_of(t->message)), r, MAX_PROGRESSION_CHORDS);
}

status voicing_suggest_chord(task *t, const fretboard *board, span symbol) {
    const char *reason = task_copy_text(t, span_of(t->message));
    reader *r = NULL;
    TRY(TASK_NEW(t, r, 1));
    if (sentence_split(t, board, symbol, &r->s) != STATUS_OK || r->s.count == 0) {
        return reason ? fail(t, STATUS_INVALID, "%s", reason) : STATUS_NO_MEMORY;
    }
    return suggest(t, reason, r, 1);
}

status voicing_read_phrase(task *t, const fretboard *board, span phrase, voicing_query *query) {
    return read_phrase(t, board, phrase, false, query);
}

status voicing_read_url_phrase(task *t, const fretboard *board, span phrase, voicing_query *query) {
    return read_phrase(t, board, phrase, true, query);
}
