/* A shortest path through a layer of candidates for each chord, by the Viterbi algorithm. */
#include "core/voicing/progression.h"

#include <limits.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/compute/compute.h"

/* In the units of a voicing's cost. */
enum { COST_A_LED_SEMITONE = 45, COST_A_STRUMMED_SEMITONE = 3 };
/* Times the square of the frets travelled beyond the free ones: a shift is easy, and a leap is not.
 */
enum { COST_OF_TRAVEL = 20, FREE_FRETS = 3 };

typedef struct {
    progression_step step;
    int voices;
    uint8_t notes[MAX_STRINGS]; /* rising */
    int lowest_fret, highest_fret;
    int total;   /* of the cheapest path that ends here */
    size_t from; /* the node before it on that path */
} node;

typedef struct {
    node *nodes;
    size_t count;
} layer;

static node node_of(const fretboard *board, progression_step step) {
    grip g = shape_grip(board, &step.shape);
    sound heard = shape_sound(board, &step.shape);
    node n = {.step = step,
              .voices = heard.count,
              .lowest_fret = g.lowest_fret,
              .highest_fret = g.highest_fret,
              .total = step.cost};
    for (int i = 0; i < heard.count; i++) {
        int at = i;
        for (; at > 0 && n.notes[at - 1] > heard.notes[i]; at--) {
            n.notes[at] = n.notes[at - 1];
        }
        n.notes[at] = (uint8_t)heard.notes[i];
    }
    return n;
}

/* The fewest semitones that take one chord to the other. Voices keep their order. Where one chord
 * has more, neighbouring voices share a note of the other. */
static int semitones_between(const node *a, const node *b) {
    const node *few = a->voices <= b->voices ? a : b;
    const node *many = few == a ? b : a;
    int spare = many->voices - few->voices;
    /* least[k] is for the voices so far, of which k share the note of the voice below. */
    int least[MAX_STRINGS] = {0};
    for (int voice = 0; voice < few->voices; voice++) {
        for (int k = 0; k <= spare; k++) {
            bool shares = k > 0 && (voice == 0 || least[k - 1] < least[k]);
            least[k] = least[k - shares] + abs(many->notes[voice + k] - few->notes[voice]);
        }
    }
    return least[spare];
}

static int travel_cost(const node *a, const node *b) {
    int frets = abs(a->lowest_fret - b->lowest_fret) + abs(a->highest_fret - b->highest_fret);
    return COST_OF_TRAVEL * excess(frets, FREE_FRETS) * excess(frets, FREE_FRETS);
}

/* Strummed chords change their bass and their strings freely, so their movement counts for little.
 * Jazz, a choice of strings and a small movable first shape all ask for voice leading. */
static int cost_a_semitone(const fretboard *board, const voicing_query *query) {
    static const condition choices[] = {WHERE_strings, WHERE_max_strings, WHERE_string_set,
                                        WHERE_type};
    bool is_led = query->style == STYLE_JAZZ;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        is_led |= query->where.values[choices[i]].given;
    }
    if (query->progression.has_start) {
        grip g = shape_grip(board, &query->progression.start);
        is_led |= g.open == 0 && g.fretted <= 4;
    }
    return is_led ? COST_A_LED_SEMITONE : COST_A_STRUMMED_SEMITONE;
}

/* Ties go to the shape that sorts first, since qsort() is not stable. */
static int compare_totals(const void *left, const void *right) {
    const node *a = left;
    const node *b = right;
    return a->total != b->total ? a->total - b->total
                                : memcmp(&a->step.shape, &b->step.shape, sizeof(shape));
}

/* `before` is sorted by total, so the search ends at the first node that cannot win. */
static void arrive(const layer *before, int semitone, node *n) {
    int best = INT_MAX;
    for (size_t i = 0; i < before->count && before->nodes[i].total < best; i++) {
        int total = before->nodes[i].total + travel_cost(&before->nodes[i], n);
        total += total < best ? semitone * semitones_between(&before->nodes[i], n) : 0;
        if (total < best) {
            best = total;
            n->from = i;
        }
    }
    n->total = best + n->step.cost;
}

static status start_layer(task *t, const set_view *view, const voicing_query *query, layer *out) {
    const voicing_set *set = view->set;
    progression_step first = {.shape = query->progression.start};
    voicing v;
    voicing_study(&set->board, &set->book, &first.shape, &v);
    if (voicing_hear_as(t, &v, &query->chord) != STATUS_OK) {
        return fail_within(t, STATUS_INVALID, "start");
    }
    first.cost = voicing_cost(set, &query->chord, query->style, &first.shape);
    TRY(set_find_shape(t, view, &first.shape, &first.slot));
    out->nodes[out->count++] = node_of(&set->board, first);
    return STATUS_OK;
}

static status candidate_layer(task *t, const set_view *view, const voicing_query *query, size_t at,
                              layer *out) {
    const chord *c = &query->progression.chords[at];
    chord_match *matches = NULL;
    TRY(chord_matches(t, view, query, c, PROGRESSION_CANDIDATES, &matches, &out->count));
    if (out->count == 0) {
        char symbol[SYMBOL_BYTES];
        bool is_filtered = query->filter || conditions_any(&query->where);
        return fail(t, STATUS_INVALID, "%s, chord %zu of the progression, has no voicing %s",
                    chord_format(c, symbol), at + 1,
                    is_filtered ? "that passes the filters" : "in this set");
    }
    for (size_t i = 0; i < out->count; i++) {
        progression_step step = {view->set->shapes[matches[i].id], matches[i].slot,
                                 matches[i].cost};
        out->nodes[i] = node_of(&view->set->board, step);
    }
    return STATUS_OK;
}

static void trace_back(const layer *layers, size_t count, progression_path *out) {
    const node *n = &layers[count - 1].nodes[0];
    out->movement = 0;
    for (size_t at = count - 1; at > 0; at--) {
        const node *before = &layers[at - 1].nodes[n->from];
        out->steps[at] = n->step;
        out->movement += semitones_between(before, n);
        n = before;
    }
    out->steps[0] = n->step;
}

status progression_solve(task *t, const set_view *view, const voicing_query *query,
                         progression_path *out) {
    double start = clock_seconds();
    size_t count = query->progression.count;
    int semitone = cost_a_semitone(&view->set->board, query);
    voicing_query narrowed = *query;
    TRY(chord_shortlist(t, view, &narrowed));
    layer *layers = NULL;
    TRY(TASK_NEW(t, layers, count));
    TRY(TASK_RESERVE(t, out->steps, count));
    for (size_t at = 0; at < count; at++) {
        layer *here = &layers[at];
        TRY(task_check(t));
        TRY(TASK_RESERVE(t, here->nodes, PROGRESSION_CANDIDATES));
        task_mark mark = task_take_mark(t);
        TRY(at == 0 && query->progression.has_start
                ? start_layer(t, view, query, here)
                : candidate_layer(t, view, &narrowed, at, here));
        task_rewind(t, mark);
        for (size_t i = 0; at > 0 && i < here->count; i++) {
            arrive(&layers[at - 1], semitone, &here->nodes[i]);
        }
        qsort(here->nodes, here->count, sizeof *here->nodes, compare_totals);
    }
    trace_back(layers, count, out);
    t->engine_seconds += clock_seconds() - start;
    return compute_nothing(t);
}
