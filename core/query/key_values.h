/* The values at a payload key: of one point from its text, or of many from the filters' columns. */
#pragma once

#include "core/filter/column.h"
#include "core/json/writer.h"

/* The JSON text of each, looking one level into arrays. The list lies in `room` until its next use.
 * An empty key stands for the document itself. */
status key_values_of(task *t, span document, const char *key, buffer *room, const span **values,
                     size_t *count);

typedef struct {
    cell cell;
    span text; /* of CELL_TEXT, whose key means nothing here */
} key_value;

int compare_numbers(cell a, cell b);
/* Booleans, then numbers, then texts by their bytes. */
int key_value_compare(key_value a, key_value b);
void json_put_key_value(json_writer *w, key_value value);
/* A 64-bit integer or a double, with all its digits. */
void json_put_exact_number(json_writer *w, long double number);

/* Numbers distinct values from zero, in the order they are added. */
typedef struct value_set value_set;

status value_set_create(task *t, value_set **out);
/* NO_CODE if it is not there, or if memory ran out. */
uint32_t value_set_find(value_set *set, key_value value);
uint32_t value_set_add(value_set *set, key_value value);
/* Fails if memory has ever run out. */
status value_set_status(task *t, const value_set *set);
/* Its text lasts until the next addition. */
key_value value_set_at(const value_set *set, uint32_t number);

/* Sorts the values of many points into classes, asking about each text once in a segment. */
typedef struct {
    uint32_t (*classify)(void *context, key_value value); /* NO_CODE passes the value over */
    void (*visit)(void *context, uint32_t slot, uint32_t class);
    void *context;
} value_scan;

/* Covers the slots set in a bitmap, in rising order. */
status key_values_scan(task *t, const snapshot *s, const column_key *key, const uint64_t *slots,
                       const value_scan *scan);
