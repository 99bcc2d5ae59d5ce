#include "core/segment/id_cursor.h"

#include "core/base/bitmap.h"

static uint32_t slot_of_rank(const id_run *run, size_t rank) {
    return run->segment ? segment_slot_by_rank(run->segment, rank) : run->order[rank];
}

point_id id_run_at(const id_run *run, size_t rank, uint32_t *slot) {
    uint32_t own = slot_of_rank(run, rank);
    *slot = (uint32_t)run->first_slot + own;
    return run->segment ? segment_id(run->segment, own) : slot_id(slot_at(run->tail, own));
}

size_t id_run_rank_from(const id_run *run, point_id first) {
    size_t low = 0;
    for (size_t high = run->count; low < high;) {
        size_t middle = (low + high) / 2;
        uint32_t slot = 0;
        if (point_id_compare(id_run_at(run, middle, &slot), first) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void settle(const id_cursor *c, id_run *run) {
    for (; run->rank < run->count; run->rank++) {
        size_t slot = run->first_slot + slot_of_rank(run, run->rank);
        if (slot < c->slot_count && (!c->wanted || bitmap_get(c->wanted, slot))) {
            run->id = id_run_at(run, run->rank, &run->slot);
            return;
        }
    }
}

static bool comes_first(const id_run *a, const id_run *b) {
    int order = b ? point_id_compare(a->id, b->id) : -1;
    return order < 0 || (order == 0 && a < b);
}

static void rank_runs(id_cursor *c) {
    c->leader = c->runner_up = NULL;
    for (id_run *run = c->runs; run < c->runs + c->count; run++) {
        if (run->rank < run->count && comes_first(run, c->leader)) {
            c->runner_up = c->leader;
            c->leader = run;
        } else if (run->rank < run->count && comes_first(run, c->runner_up)) {
            c->runner_up = run;
        }
    }
}

void id_cursor_start(id_cursor *c) {
    for (size_t i = 0; i < c->count; i++) {
        settle(c, &c->runs[i]);
    }
    rank_runs(c);
}

const id_run *id_cursor_head(const id_cursor *c) {
    return c->leader;
}

/* Ids mostly rise from segment to segment, and then a step takes one comparison. */
void id_cursor_advance(id_cursor *c) {
    id_run *run = c->leader;
    run->rank++;
    settle(c, run);
    if (run->rank == run->count || !comes_first(run, c->runner_up)) {
        rank_runs(c);
    }
}
