/* The values at one payload key, as cells. A column has one item for each slot; inside a `nested`
 * condition, one for each object of the nested arrays. An item has any number of cells. */
#pragma once

#include "core/collection/snapshot.h"
#include "core/filter/cell.h"
#include "core/filter/lexicon.h"

/* What the cells are made from. Each of the first four looks one level into arrays. */
typedef enum {
    READ_VALUES,
    READ_MOMENTS, /* date-times, as microseconds */
    READ_WORDS,   /* the words of each string, and then a CELL_OTHER */
    READ_PLACES,  /* a latitude, then a longitude */
    READ_COUNTS,  /* how many values each value holds */
    READ_OBJECTS  /* one cell for each object in an array: the items of the columns within */
} reading;

typedef struct column_key {
    const struct column_key *within; /* a READ_OBJECTS key; NULL at the top */
    span path;
    reading reading;
} column_key;

/* A zeroed column is empty and ready. */
typedef struct {
    size_t slots; /* how many have been read */
    size_t items, item_capacity;
    uint32_t *starts; /* each item's first cell, then the end; NULL while each has exactly one */
    size_t cells, cell_capacity;
    uint8_t *types;
    uint64_t *keys;
    lexicon texts;
} column;

static inline size_t column_start(const column *c, size_t item) {
    return c->starts ? c->starts[item] : item;
}

/* Reads the snapshot's slots that the column lacks. A failure keeps the slots already read. */
status column_extend(task *t, column *c, const column_key *key, const snapshot *s);
/* Only for a column with one item a slot. */
void column_truncate(column *c, size_t slots);
size_t column_bytes(const column *c);
void column_free(column *c);
