/* Reading and spelling note names. */
#include "core/voicing/pitch.h"

#include <ctype.h>
#include <strings.h>

enum { LETTERS = 7 };

static const int letter_pitches[LETTERS] = {9, 11, 0, 2, 4, 5, 7};

const char *pitch_sharp_name(int pitch) {
    static const char *const names[OCTAVE] = {"C",  "C#", "D",  "D#", "E",  "F",
                                              "F#", "G",  "G#", "A",  "A#", "B"};
    return names[pitch];
}

const char *pitch_flat_name(int pitch) {
    static const char *const names[OCTAVE] = {"C",  "Db", "D",  "Eb", "E",  "F",
                                              "Gb", "G",  "Ab", "A",  "Bb", "B"};
    return names[pitch];
}

const char *pitch_name(int pitch) {
    return pitch == 1 || pitch == 6 ? pitch_sharp_name(pitch) : pitch_flat_name(pitch);
}

const char *pitch_name_from(int pitch, const char *from, int steps) {
    switch (pitch_above(pitch, letter_pitches[(from[0] - 'A' + steps) % LETTERS])) {
    case 1:
    case 2: return pitch_sharp_name(pitch);
    case OCTAVE - 1:
    case OCTAVE - 2: return pitch_flat_name(pitch);
    default: return pitch_name(pitch);
    }
}

bool take_word(span *text, const char *word) {
    size_t size = strlen(word);
    if (size > text->size || strncasecmp(text->data, word, size) != 0) {
        return false;
    }
    *text = (span){text->data + size, text->size - size};
    return true;
}

static int take_accidental(span *text) {
    static const char *const sharps[] = {"#", "♯", "sharp", " sharp", "-sharp"};
    static const char *const flats[] = {"b", "♭", "flat", " flat", "-flat"};
    for (size_t i = 0; i < COUNT_OF(sharps); i++) {
        if (take_word(text, sharps[i])) {
            return 1;
        }
        if (take_word(text, flats[i])) {
            return -1;
        }
    }
    return 0;
}

bool take_note(span *text, int *semitones) {
    int letter = text->size > 0 ? toupper((unsigned char)text->data[0]) - 'A' : -1;
    /* H is the German name of B. */
    letter = letter == 'H' - 'A' ? 'B' - 'A' : letter;
    if (letter < 0 || letter >= LETTERS) {
        return false;
    }
    *text = (span){text->data + 1, text->size - 1};
    int shift = take_accidental(text);

    /* A second accidental before 5, 9, 11 or 13 alters that degree: Abb5 is Ab(b5). */
    span rest = *text;
    if (shift != 0 && take_accidental(&rest) == shift &&
        (rest.size == 0 || !strchr("591", rest.data[0]))) {
        *text = rest;
        shift *= 2;
    }
    *semitones = letter_pitches[letter] + shift;
    return true;
}

int pitch_parse(span text) {
    int semitones = 0;
    return take_note(&text, &semitones) && text.size == 0 ? pitch_above(semitones, 0) : NO_PITCH;
}
