/* The filters of a voicing search, most a short form of a condition on one payload key. */
#pragma once

#include "core/filter/filter.h"
#include "core/voicing/chord.h"

/* The parameter, the payload key and the kind of test. Those without a key are placement.h's. */
#define VOICING_CONDITIONS(X)                                                                      \
    X(min_fret, lowest_fret, AT_LEAST)                                                             \
    X(max_fret, highest_fret, AT_MOST)                                                             \
    X(span, span, COUNT)                                                                           \
    X(min_span, span, AT_LEAST)                                                                    \
    X(max_span, span, AT_MOST)                                                                     \
    X(fingers, fingers, COUNT)                                                                     \
    X(min_fingers, fingers, AT_LEAST)                                                              \
    X(max_fingers, fingers, AT_MOST)                                                               \
    X(barre, barre, FLAG)                                                                          \
    X(strings, strings, COUNT)                                                                     \
    X(min_strings, strings, AT_LEAST)                                                              \
    X(max_strings, strings, AT_MOST)                                                               \
    X(open_strings, open_strings, COUNT)                                                           \
    X(min_open_strings, open_strings, AT_LEAST)                                                    \
    X(max_open_strings, open_strings, AT_MOST)                                                     \
    X(inner_mutes, inner_mutes, COUNT)                                                             \
    X(max_inner_mutes, inner_mutes, AT_MOST)                                                       \
    X(min_difficulty, difficulty, SHARE_AT_LEAST)                                                  \
    X(max_difficulty, difficulty, SHARE_AT_MOST)                                                   \
    X(bass, bass, NOTE)                                                                            \
    X(top, top, NOTE)                                                                              \
    X(inversion, inversion, INVERSION)                                                             \
    X(type, type, TYPE)                                                                            \
    X(string_set, , STRING_SET)                                                                    \
    X(root_string, , STRING)                                                                       \
    X(rootless, , FLAG)                                                                            \
    X(caged, , NOTE)

#define CONDITION_ENUMERATOR(name, key, test) WHERE_##name,
typedef enum { VOICING_CONDITIONS(CONDITION_ENUMERATOR) CONDITION_COUNT } condition;

#define CONDITION_WORD(name, key, test) " " #name
#define CONDITION_NAMES VOICING_CONDITIONS(CONDITION_WORD)

const char *condition_name(condition which);

/* An option that is true or false, in the spellings that filters take. */
status flag_parse(task *t, const char *name, span value, bool *out);

/* A zeroed one lets everything pass. */
typedef struct {
    struct {
        bool given;
        bool is_flag;  /* true or false was given, as 1 or 0 */
        double number; /* for a set of strings, a bit for the number of each */
    } values[CONDITION_COUNT];
} conditions;

/* Replaces any earlier value. */
status conditions_set(task *t, conditions *where, condition which, span value);
bool conditions_any(const conditions *where);
/* An object from parameter to value. */
void conditions_write(json_writer *w, const conditions *where);

/* For the conditions that have a key. `also` is a filter in Qdrant's language, or NULL. A search
 * `by_chord` leaves the inversion to conditions_basses(), since the notes of C6 in root position
 * are Am7 in first inversion. */
status conditions_filter(task *t, const conditions *where, bool by_chord, const json *also,
                         const filter **out);
/* The pitch classes that may be lowest in a voicing of the chord. */
pitch_set conditions_basses(const conditions *where, const chord *c);
