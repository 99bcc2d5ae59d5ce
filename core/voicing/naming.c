/* Naming tries each root and quality against the rule that search uses. */
#include "core/voicing/naming.h"

#include "core/base/bitmap.h"

/* From the commonest to the rarest, each spelled as quality_format() spells it. */
enum { TIER_SIZE = 40 };
static const char *const tiers[][TIER_SIZE] = {
    {"", "m", "5"},
    {"7", "m7", "maj7", "sus4", "sus2", "dim", "aug"},
    {"6", "m6", "m7b5", "dim7", "7sus4", "add9", "9", "m9", "maj9"},
    {"madd9", "69", "m69", "7b9", "7#9", "aug7", "7b5", "mmaj7", "11", "m11", "13", "m13", "maj13",
     "9sus4", "add11"},
    {"(b5)",    "7sus2", "sus2sus4", "madd11", "maj7#11", "maj7#5", "maj7b5",
     "maj9#11", "maj11", "mmaj9",    "m9b5",   "9b5",     "aug9",   "7#11",
     "9#11",    "7b13",  "13b9",     "13sus4", "7b9#5",   "7#9#5"},
    {"maj7sus2", "maj7sus4", "6sus2", "6sus4",  "7sus4b9", "mmaj7b5", "mmaj11",   "mmaj13", "m7#5",
     "m7b9",     "m11b5",    "7b5b9", "7b5#9",  "7b9b13",  "7#9b13",  "7b9#11",   "7#9#11", "9b13",
     "13#9",     "13#11",    "13b5",  "13b5b9", "maj9#5",  "maj9b5",  "maj13#11", "add#11", "7alt"},
};

/* How much odder each of these makes a name, where one tier is 2. */
enum { TIER = 2, INVERTED = 3, FOREIGN_BASS = 7, NO_ROOT = 7, OTHER_OMISSION = 2 };

static int omission_oddness(const quality *q, pitch_set intervals) {
    pitch_set missing = q->rule.allowed & ~q->rule.one_of & ~intervals;
    return (missing & pitch_bit(0) ? NO_ROOT : 0) +
           OTHER_OMISSION * pitch_count(missing & ~pitch_bit(0));
}

static void note_acceptance(chord_book *book, size_t index, pitch_set intervals) {
    const quality *q = &book->qualities[index];
    int oddness = q->oddness + omission_oddness(q, intervals);
    bitmap_set(book->accepting[intervals], index);
    for (int root = 0; root < OCTAVE; root++) {
        uint8_t *least = &book->oddness[pitches_above(intervals, root)];
        *least = oddness < *least ? (uint8_t)oddness : *least;
    }
}

static status add_quality(task *t, const fretboard *board, const char *text, chord_book *book,
                          size_t index) {
    char symbol[SYMBOL_BYTES];
    chord c;
    stpcpy(stpcpy(symbol, "C"), text);
    TRY(chord_parse(t, span_of(symbol), &c));
    quality *q = &book->qualities[index];
    q->degrees = c.degrees;
    q->rule = chord_rule_of(&c, board->strings);
    q->text = text;
    for (size_t intervals = 0; intervals < PITCH_SETS; intervals++) {
        if (chord_rule_accepts(&q->rule, (pitch_set)intervals)) {
            note_acceptance(book, index, (pitch_set)intervals);
        }
    }
    return STATUS_OK;
}

status chord_book_fill(task *t, const fretboard *board, chord_book *book) {
    memset(book, 0, sizeof *book);
    memset(book->oddness, UINT8_MAX, sizeof book->oddness);
    book->bass_matters = fretboard_has_bass(board);
    size_t count = 0;
    for (size_t tier = 0; tier < COUNT_OF(tiers); tier++) {
        for (size_t i = 0; i < TIER_SIZE && tiers[tier][i] && count < MAX_QUALITIES; i++) {
            book->qualities[count].oddness = TIER * (int)tier;
            TRY(add_quality(t, board, tiers[tier][i], book, count++));
        }
    }
    return STATUS_OK;
}

typedef struct {
    reading *items;
    size_t count;
} reading_list;

/* Keeps the list sorted; of two equally plain, the earlier stays ahead. */
static void insert(reading_list *list, reading found) {
    size_t at = list->count;
    list->count = min_size(at + 1, MAX_READINGS);
    for (; at > 0 && list->items[at - 1].oddness > found.oddness; at--) {
        if (at < MAX_READINGS) {
            list->items[at] = list->items[at - 1];
        }
    }
    if (at < MAX_READINGS) {
        list->items[at] = found;
    }
}

static void read_on_root(const chord_book *book, const sound *s, int root, reading_list *list) {
    int bass = s->bass % OCTAVE;
    int bass_interval = pitch_above(bass, root);
    pitch_set intervals = pitches_above(s->pitches, root);
    const uint64_t *whole = book->accepting[intervals];
    const uint64_t *upper = book->accepting[intervals & ~pitch_bit(bass_interval)];
    uint64_t either[MAX_QUALITIES / 64];
    for (size_t word = 0; word < COUNT_OF(either); word++) {
        either[word] = whole[word] | upper[word];
    }
    for (size_t i = bitmap_next(either, MAX_QUALITIES, 0); i < MAX_QUALITIES;
         i = bitmap_next(either, MAX_QUALITIES, i + 1)) {
        const quality *q = &book->qualities[i];
        chord_rule rule = chord_rule_over(q->rule, bass_interval);
        bool foreign = !bitmap_get(whole, i);
        /* A bare fifth over another note is always better named as a triad. */
        if (!chord_rule_accepts(&rule, intervals) || (foreign && q->degrees == (ROOT | FIFTH))) {
            continue;
        }
        int inverted = bass == root ? 0 : book->bass_matters ? INVERTED : 1;
        int oddness =
            q->oddness + omission_oddness(q, intervals) + (foreign ? FOREIGN_BASS : inverted);
        insert(list, (reading){{root, q->degrees, foreign ? bass : NO_PITCH}, q->text, oddness});
    }
}

size_t name_sound(const chord_book *book, const sound *s, reading out[MAX_READINGS]) {
    reading_list list = {out, 0};
    for (int root = 0; root < OCTAVE; root++) {
        read_on_root(book, s, root, &list);
    }
    return list.count;
}
