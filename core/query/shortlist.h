/* The first `limit` distinct items in some order, out of any number offered, in memory for about
 * twice as many. */
#pragma once

#include "core/base/buffer.h"
#include "core/query/query.h"

/* As for qsort_r(). Items that compare equal are the same item. */
typedef int item_order(const void *a, const void *b, void *context);

typedef struct {
    size_t item_bytes, limit;
    item_order *compare;
    void *context;
    /* The rest is private. */
    buffer *items;
    bool is_full; /* the item at limit - 1 is the worst that can still be kept */
} shortlist;

/* The caller has set the public members. The limit is at least 1. */
status shortlist_start(task *t, shortlist *l);
/* True if the bar has risen. */
bool shortlist_offer(shortlist *l, const void *item);
/* Only what comes before this item is worth offering. NULL while anything is. */
const void *shortlist_bar(const shortlist *l);
/* The items, in order. They lie in the list. */
status shortlist_finish(task *t, shortlist *l, void **items, size_t *count);

/* For hits: the higher score first, and then the lower row. */
item_order compare_hits;
/* Finishes such a list. Each point's slot is its hit's row, for the caller to translate. */
status shortlist_rank(task *t, shortlist *l, ranking *out);
