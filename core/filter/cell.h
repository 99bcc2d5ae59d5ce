/* A payload value as a type and a 64-bit key. Within a type, keys sort as the values do, so that
 * equality and every range come down to one unsigned comparison. */
#pragma once

#include "core/base/common.h"

/* Integers take three types, so that no type needs all 2^64 keys and a run's length fits a key. */
typedef enum {
    CELL_ABSENT,
    CELL_NULL,
    CELL_BOOLEAN,
    CELL_NEGATIVE, /* from -2^63 */
    CELL_NATURAL,  /* below 2^63 */
    CELL_HUGE,     /* below 2^64 */
    CELL_FLOAT,
    CELL_TEXT,  /* the key is a code in the column's lexicon */
    CELL_OTHER, /* an object or an array */
    CELL_TYPES
} cell_type;

typedef struct {
    cell_type type;
    uint64_t key;
} cell;

/* The keys from `first` up to, but not including, first + count. */
typedef struct {
    uint64_t first, count;
} key_run;

/* A long double holds every 64-bit integer and every double exactly. */
typedef struct {
    long double value;
    bool is_strict;
} bound;

/* Any value but a string. */
cell cell_of_value(span value);
cell cell_of_integer(int64_t value);
cell cell_of_double(double value);
double double_of_key(uint64_t key);
long double cell_number(cell number);

static inline bool cell_is_integer(cell c) {
    return c.type == CELL_NEGATIVE || c.type == CELL_NATURAL || c.type == CELL_HUGE;
}

/* A float that equals a 64-bit integer becomes that. Any other cell stays as it is. */
cell cell_as_integer(cell value);

/* Sets the runs of the numeric types to the numbers between two bounds. */
void runs_between(bound low, bound high, key_run runs[CELL_TYPES]);
