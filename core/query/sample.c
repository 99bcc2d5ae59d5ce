#include "core/query/sample.h"

#include "core/base/bitmap.h"
#include "core/query/operators.h"

/* Floyd's method: `count` of the numbers below `total`, every such set equally likely. */
static void draw_ranks(random_source *random, size_t count, size_t total, uint64_t *drawn) {
    for (size_t last = total - count; last < total; last++) {
        size_t rank = random_below(random, last + 1);
        bitmap_set(drawn, bitmap_get(drawn, rank) ? last : rank);
    }
}

/* Finds the set bits of rising ranks. */
typedef struct {
    const uint64_t *word;
    size_t first_bit, first_rank; /* of that word */
} rank_cursor;

static uint32_t bit_of_rank(rank_cursor *at, size_t rank) {
    for (size_t held; rank >= at->first_rank + (held = bitmap_count(at->word, 64)); at->word++) {
        at->first_rank += held;
        at->first_bit += 64;
    }
    uint64_t rest = *at->word;
    for (size_t skipped = at->first_rank; skipped < rank; skipped++) {
        rest &= rest - 1;
    }
    return (uint32_t)(at->first_bit + (size_t)__builtin_ctzll(rest));
}

status sample_bits(task *t, const uint64_t *bits, size_t total, size_t count, uint32_t **out) {
    uint64_t *drawn = NULL;
    TRY(TASK_NEW(t, *out, count));
    TRY(TASK_NEW(t, drawn, bitmap_words(total)));
    random_source random = {random_unique()};
    rank_cursor cursor = {.word = bits};
    draw_ranks(&random, count, total, drawn);
    for (size_t i = 0, rank = 0; i < count; i++, rank++) {
        rank = bitmap_next(drawn, total, rank);
        size_t place = random_below(&random, i + 1);
        (*out)[i] = (*out)[place];
        (*out)[place] = bits ? bit_of_rank(&cursor, rank) : (uint32_t)rank;
    }
    return STATUS_OK;
}

status run_sample(task *t, query_context *run, const query_node *node, const ranking *inputs,
                  ranking *out) {
    (void)inputs;
    const uint64_t *choices = NULL;
    size_t total = 0;
    uint32_t *slots = NULL;
    TRY(query_choices(t, run, node->filter, node->excluded, &choices, &total));
    size_t count = out->list.count = min_size(node->limit, total);
    TRY(query_hold(t, run, count));
    TRY(sample_bits(t, choices, total, count, &slots));
    TRY(TASK_RESERVE(t, out->list.points, count));
    for (size_t i = 0; i < count; i++) {
        out->list.points[i] = (scored_point){slots[i], 1};
    }
    return STATUS_OK;
}
