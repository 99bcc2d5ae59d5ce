/* The values at one payload key, as cells. A column has one item for each slot of a range; inside a
 * `nested` condition, one for each object of the nested arrays. An item has any number of cells. */
#pragma once

#include "core/filter/cell.h"
#include "core/payload/lexicon.h"
#include "core/segment/snapshot.h"

/* What the cells are made from. Each but the last two looks one level into arrays. */
typedef enum {
    READ_VALUES,
    READ_INTEGERS,  /* integers, and floats that equal one */
    READ_UUIDS,     /* each as the text of a uuid_key */
    READ_DATETIMES, /* date-times, as microseconds */
    READ_WORDS,     /* the tokens of each string, and then a CELL_OTHER */
    READ_PLACES,    /* a latitude, then a longitude */
    READ_COUNTS,    /* how many values each value holds */
    READ_OBJECTS    /* one cell for each object in an array: the items of the columns within */
} reading;

typedef struct column_key {
    const struct column_key *within; /* a READ_OBJECTS key; NULL at the top */
    span path;
    reading reading;
    span analysis; /* for READ_WORDS, a text index's parameters; empty if it has no index */
} column_key;

/* The same for every way to write a UUID. */
typedef struct {
    uint64_t high, low;
} uuid_key;

bool uuid_key_of(span text, uuid_key *out);

/* A zeroed column is empty and ready. */
typedef struct {
    size_t slots; /* how many have been read */
    /* Until an item has one, only `items` counts, so a key that nobody has costs nothing. */
    bool has_values;
    size_t items, item_capacity;
    uint32_t *starts; /* each item's first cell, then the end; NULL while each has exactly one */
    size_t cells, cell_capacity;
    uint8_t *types;
    /* The halves of each key. Strings, booleans and most integers need only the low one, so `high`
     * is NULL until some key does not fit. */
    uint32_t *low, *high;
    unsigned types_seen; /* a bit for each */
    lexicon texts;
} column;

static inline size_t column_start(const column *c, size_t item) {
    return c->starts ? c->starts[item] : item;
}

static inline uint64_t column_cell_key(const column *c, size_t at) {
    return c->high ? (uint64_t)c->high[at] << 32 | c->low[at] : c->low[at];
}

/* Reads the range's slots that the column lacks. A failure keeps the slots already read. */
status column_extend(task *t, column *c, const column_key *key, const snapshot *s,
                     slot_range range);
/* A column of one item without a value, which stands for each item of a column that has none. */
const column *column_of_nothing(reading how);
size_t column_bytes(const column *c);
void column_free(column *c);
