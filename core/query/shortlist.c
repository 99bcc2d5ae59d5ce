#include "core/query/shortlist.h"

#include <stdlib.h>

enum { LEAST_SLACK = 32 };

status shortlist_start(task *t, shortlist *l) {
    l->is_full = false;
    return buffer_create(t, &l->items);
}

static char *item_at(const shortlist *l, size_t index) {
    return l->items->data + index * l->item_bytes;
}

static size_t held(const shortlist *l) {
    return l->items->size / l->item_bytes;
}

static void trim(shortlist *l) {
    size_t count = held(l);
    size_t kept = min_size(count, 1);
    if (count > 1) {
        qsort_r(l->items->data, count, l->item_bytes, l->compare, l->context);
    }
    for (size_t i = 1; i < count && kept < l->limit; i++) {
        if (l->compare(item_at(l, kept - 1), item_at(l, i), l->context) != 0) {
            memmove(item_at(l, kept++), item_at(l, i), l->item_bytes);
        }
    }
    l->items->size = kept * l->item_bytes;
    l->is_full = kept == l->limit;
}

const void *shortlist_bar(const shortlist *l) {
    return l->is_full ? item_at(l, l->limit - 1) : NULL;
}

bool shortlist_offer(shortlist *l, const void *item) {
    if (l->is_full && l->compare(item, shortlist_bar(l), l->context) >= 0) {
        return false;
    }
    buffer_append(l->items, item, l->item_bytes);
    if (held(l) < LEAST_SLACK || (held(l) - LEAST_SLACK) / 2 < l->limit) {
        return false;
    }
    trim(l);
    return l->is_full;
}

status shortlist_finish(task *t, shortlist *l, void **items, size_t *count) {
    TRY(buffer_status(t, l->items));
    trim(l);
    *items = l->items->data;
    *count = held(l);
    return STATUS_OK;
}

int compare_hits(const void *a, const void *b, void *context) {
    (void)context;
    const hit *x = a;
    const hit *y = b;
    if (x->score != y->score) {
        return x->score > y->score ? -1 : 1;
    }
    return (x->row > y->row) - (x->row < y->row);
}

status shortlist_rank(task *t, shortlist *l, ranking *out) {
    void *items = NULL;
    TRY(shortlist_finish(t, l, &items, &out->list.count));
    TRY(TASK_RESERVE(t, out->list.points, out->list.count));
    const hit *hits = items;
    for (size_t i = 0; i < out->list.count; i++) {
        out->list.points[i] = (scored_point){hits[i].row, hits[i].score};
    }
    out->is_scored = true;
    return STATUS_OK;
}
