#include "core/query/candidates.h"

#include "core/query/shortlist.h"

enum { POINTS_BETWEEN_CHECKS = 1 << 16 };

/* The bucket that holds the slot, or the empty one where it belongs. */
static uint32_t *bucket_for(const candidates *c, uint32_t slot) {
    for (size_t at = mix_bits(slot);; at++) {
        uint32_t *bucket = &c->buckets[at & (c->bucket_count - 1)];
        if (*bucket == 0 || c->slots[*bucket - 1] == slot) {
            return bucket;
        }
    }
}

status candidates_collect(task *t, query_context *run, const ranking *inputs, size_t input_count,
                          candidates *out) {
    size_t most = 0;
    for (size_t input = 0; input < input_count; input++) {
        most += inputs[input].list.count;
    }
    most = min_size(most, snapshot_point_count(run->snapshot));
    TRY(query_hold(t, run, most));
    *out = (candidates){.bucket_count = 2};
    while (out->bucket_count < 2 * most) {
        out->bucket_count *= 2;
    }
    TRY(TASK_NEW(t, out->buckets, out->bucket_count));
    TRY(TASK_RESERVE(t, out->slots, most));
    for (size_t input = 0; input < input_count; input++) {
        TRY(task_check(t));
        for (size_t i = 0; i < inputs[input].list.count; i++) {
            uint32_t slot = inputs[input].list.points[i].slot;
            uint32_t *bucket = bucket_for(out, slot);
            if (*bucket == 0) {
                out->slots[out->count++] = slot;
                *bucket = (uint32_t)out->count;
            }
        }
    }
    return TASK_NEW(t, out->scores, out->count);
}

size_t candidates_place(const candidates *c, uint32_t slot) {
    return *bucket_for(c, slot) - 1;
}

status candidates_best(task *t, const candidates *c, size_t limit, ranking *out) {
    shortlist best = {sizeof(hit), limit, .compare = compare_hits};
    TRY(shortlist_start(t, &best));
    for (size_t place = 0; place < c->count; place++) {
        TRY(place % POINTS_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
        shortlist_offer(&best, &(hit){(uint32_t)place, finite_score(c->scores[place])});
    }
    TRY(shortlist_rank(t, &best, out));
    for (size_t i = 0; i < out->list.count; i++) {
        out->list.points[i].slot = c->slots[out->list.points[i].slot];
    }
    return STATUS_OK;
}
