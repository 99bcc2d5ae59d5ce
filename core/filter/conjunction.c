#include "core/filter/conjunction.h"

#include "core/filter/condition.h"

status filter_both(task *t, const filter *a, const filter *b, const filter **out) {
    if (!a || !b) {
        *out = a ? a : b;
        return STATUS_OK;
    }
    filter *both = NULL;
    condition *halves = NULL;
    TRY(TASK_NEW(t, both, 1));
    TRY(TASK_RESERVE(t, halves, 2));
    halves[0] = a->root;
    halves[1] = b->root;
    halves[0].next = &halves[1];
    both->root = (condition){CONDITION_ALL, .first_child = &halves[0], .last_child = &halves[1]};
    XXH128_hash_t fingerprints[] = {a->fingerprint, b->fingerprint};
    both->fingerprint = XXH3_128bits(fingerprints, sizeof fingerprints);
    *out = both;
    return STATUS_OK;
}
