#include "server/http/polling.h"

#include <math.h>
#include <sched.h>

#include "core/base/clock.h"

static const double PAUSE_AFTER_OVERLAP = 0.01;
/* On a busy core, a thread that yields waits out the other's time slice, where one that sleeps is
 * let in as soon as it is woken. So each lost slice brings a pause, which grows while losses are
 * frequent and shrinks with every poll. Racing updates only blur that estimate. */
static const double LOST_SLICE = 0.001;
static const double LEAST_PAUSE = 0.001, MOST_PAUSE = 10, PAUSE_GROWTH = 8, PAUSE_DECAY = 0.95;

static void pause_until(polling *p, double when) {
    if (when > p->paused_until) {
        p->paused_until = when;
    }
}

double polling_deadline(polling *p) {
    double now = clock_seconds();
    if (p->seconds == 0 || now < p->paused_until) {
        return 0;
    }
    p->last_pause = fmax(p->last_pause * PAUSE_DECAY, LEAST_PAUSE);
    return now + p->seconds;
}

bool polling_goes_on(polling *p, double deadline) {
    double before = clock_seconds();
    if (before >= deadline) {
        return false;
    }
    sched_yield();
    double after = clock_seconds();
    if (after - before > LOST_SLICE && after >= p->paused_until) {
        p->last_pause = fmin(p->last_pause * PAUSE_GROWTH, MOST_PAUSE);
        pause_until(p, after + p->last_pause);
    }
    return after >= p->paused_until;
}

void polling_note_overlap(polling *p) {
    pause_until(p, clock_seconds() + PAUSE_AFTER_OVERLAP);
}
