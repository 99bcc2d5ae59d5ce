/* Waking a sleeping core takes longer than a small query, and a request would wake four. So while
 * requests come one at a time and cores are free, the loop and the worker stay awake briefly for
 * the next step. Any thread may call. */
#pragma once

#include "core/base/common.h"

typedef struct {
    double seconds; /* how long to stay awake */
    _Atomic double paused_until, last_pause;
} polling;

/* Until when a thread that has run out of work should look for more; zero for not at all. */
double polling_deadline(polling *p);
/* Lets other threads run. False once it is time to sleep. */
bool polling_goes_on(polling *p, double deadline);
/* Two requests are running at once, so the cores are awake and have better things to do. */
void polling_note_overlap(polling *p);
