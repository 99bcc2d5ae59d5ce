#include "core/decoder/median.h"

#include "core/density/select.h"

/* The window is full or holds every step, so its far end from the median makes room. */
static void insert(running_median *m, double step) {
    size_t above = m->steps - m->below - m->count;
    bool is_full = m->count == MEDIAN_WINDOW;
    m->steps++;
    if (is_full && step <= m->window[0] && (step < m->window[m->count - 1] || m->below <= above)) {
        m->below++;
        return;
    }
    if (is_full && step >= m->window[m->count - 1]) {
        return;
    }
    if (is_full && m->below <= above) {
        memmove(m->window, m->window + 1, (MEDIAN_WINDOW - 1) * sizeof step);
        m->below++;
    }
    size_t at = is_full ? MEDIAN_WINDOW - 1 : m->count++;
    for (; at > 0 && m->window[at - 1] > step; at--) {
        m->window[at] = m->window[at - 1];
    }
    m->window[at] = step;
}

static status start_again(task *t, running_median *m, const double *times, size_t steps) {
    task_mark mark = task_take_mark(t);
    size_t count = min_size(steps, MEDIAN_WINDOW);
    size_t below = (steps - count) / 2;
    keyed *items = NULL;
    TRY(list_steps(t, times, steps, &items));
    select_rank(items, steps, below);
    select_rank(items + below, steps - below, count - 1);
    *m = (running_median){0};
    for (size_t i = 0; i < count; i++) {
        insert(m, items[below + i].key);
    }
    m->steps = steps;
    m->below = below;
    task_rewind(t, mark);
    return STATUS_OK;
}

status running_median_update(task *t, running_median *m, const double *times, size_t count,
                             double *median) {
    *median = 0;
    if (count < 2) {
        return STATUS_OK;
    }
    size_t steps = count - 1;
    bool is_large_addition = steps - m->steps > steps / 2;
    while (!is_large_addition && m->steps < steps) {
        insert(m, times[m->steps + 1] - times[m->steps]);
    }
    if (is_large_addition || (steps - 1) / 2 < m->below || steps / 2 >= m->below + m->count) {
        TRY(start_again(t, m, times, steps));
    }
    *median = (m->window[(steps - 1) / 2 - m->below] + m->window[steps / 2 - m->below]) / 2;
    return STATUS_OK;
}
