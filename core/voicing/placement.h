/* The filters on strings and on the root. They depend on the chord that is searched for, so they
 * test the shape itself and not a payload. */
#pragma once

#include "core/voicing/conditions.h"
#include "core/voicing/shape.h"

enum { ANYWHERE = -1 };

typedef enum { ROOT_OPTIONAL, ROOT_SOUNDS, ROOT_ABSENT } root_presence;

typedef struct {
    const fretboard *board;
    unsigned strings; /* a bit for each that sounds, from the first of the tuning; zero for any */
    root_presence root;
    int root_string;    /* from the first of the tuning, or ANYWHERE */
    bool root_is_first; /* no string before the root's sounds */
    int root_fret;      /* in the open chord that the shape is moved up from, or ANYWHERE */
} placement;

/* `searched` is NULL in a search for like shapes. */
status placement_of(task *t, const fretboard *board, const conditions *where, const chord *searched,
                    placement *out);

static inline bool placement_needs_root(const placement *p) {
    return p->root != ROOT_OPTIONAL || p->root_string != ANYWHERE;
}

static inline bool placement_is_free(const placement *p) {
    return p->strings == 0 && !placement_needs_root(p);
}

/* `root` is NO_PITCH for a shape that has no name. */
bool placement_admits(const placement *p, const shape *s, int root);
