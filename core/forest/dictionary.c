#include "core/forest/dictionary.h"

#include <stdlib.h>

typedef struct {
    size_t group;
    span key; /* has no data until sealing, since `keys` moves as it grows */
    uint32_t code;
} entry;

void dictionary_add(dictionary *d, size_t group, span key, uint32_t code) {
    buffer_append(&d->keys, key.data, key.size);
    buffer_append(&d->entries, &(entry){group, {NULL, key.size}, code}, sizeof(entry));
}

static int compare_entries(const void *first, const void *second) {
    const entry *a = first;
    const entry *b = second;
    if (a->group != b->group) {
        return a->group < b->group ? -1 : 1;
    }
    if (a->key.size != b->key.size) {
        return a->key.size < b->key.size ? -1 : 1;
    }
    return a->key.size == 0 ? 0 : memcmp(a->key.data, b->key.data, a->key.size);
}

status dictionary_seal(task *t, dictionary *d) {
    buffer_append(&d->keys, "", 1);
    TRY(buffer_status(t, &d->keys));
    TRY(buffer_status(t, &d->entries));
    entry *entries = (entry *)d->entries.data;
    size_t count = d->entries.size / sizeof *entries;
    if (count == 0) {
        return STATUS_OK;
    }
    for (size_t i = 0, at = 0; i < count; at += entries[i++].key.size) {
        entries[i].key.data = d->keys.data + at;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    entry *last = entries;
    for (const entry *next = entries + 1; next < entries + count; next++) {
        if (compare_entries(last, next) != 0) {
            *++last = *next;
        } else if (last->code != next->code) {
            last->code = CODE_IN_DOUBT;
        }
    }
    d->entries.size = (size_t)(last + 1 - entries) * sizeof *entries;
    return STATUS_OK;
}

uint32_t dictionary_find(const dictionary *d, size_t group, span key) {
    size_t count = d->entries.size / sizeof(entry);
    const entry *found = count == 0 ? NULL
                                    : bsearch(&(entry){group, key, 0}, d->entries.data, count,
                                              sizeof *found, compare_entries);
    return found ? found->code : CODE_NONE;
}

void dictionary_free(dictionary *d) {
    buffer_free(&d->keys);
    buffer_free(&d->entries);
}
