#include "core/density/select.h"

#include "core/base/random.h"

/* Moves the keys below `bound` to the front, without a branch to mispredict, and counts them. */
static size_t move_lower_first(keyed *items, size_t count, double bound) {
    size_t lower = 0;
    for (size_t i = 0; i < count; i++) {
        keyed item = items[i];
        items[i] = items[lower];
        items[lower] = item;
        lower += item.key < bound;
    }
    return lower;
}

void select_rank(keyed *items, size_t count, size_t rank) {
    random_source pivots = {count};
    while (count > 1) {
        double pivot = items[random_below(&pivots, count)].key;
        size_t lower = move_lower_first(items, count, pivot);
        if (lower == 0) {
            lower = move_lower_first(items, count, nextafter(pivot, INFINITY));
            if (rank < lower || lower == 0) {
                return;
            }
        }
        if (rank < lower) {
            count = lower;
        } else {
            items += lower;
            count -= lower;
            rank -= lower;
        }
    }
}

status list_steps(task *t, const double *times, size_t steps, keyed **out) {
    TRY(TASK_RESERVE(t, *out, steps));
    for (size_t i = 0; i < steps; i++) {
        (*out)[i] = (keyed){.key = times[i + 1] - times[i]};
    }
    return STATUS_OK;
}

status median_step(task *t, const double *times, size_t count, double *out) {
    task_mark mark = task_take_mark(t);
    size_t steps = count - 1;
    keyed *items = NULL;
    TRY(list_steps(t, times, steps, &items));
    select_rank(items, steps, steps / 2);
    double upper = items[steps / 2].key;
    select_rank(items, steps / 2 + 1, (steps - 1) / 2);
    *out = (items[(steps - 1) / 2].key + upper) / 2;
    task_rewind(t, mark);
    return STATUS_OK;
}
