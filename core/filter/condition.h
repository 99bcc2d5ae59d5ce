/* A parsed filter: a tree of conditions, the same for every snapshot. */
#pragma once

#include <xxhash.h>

#include "core/filter/column.h"
#include "core/filter/filter.h"
#include "core/filter/region.h"
#include "core/filter/slice.h"

typedef enum {
    /* On children. */
    CONDITION_ALL,
    CONDITION_NONE,
    CONDITION_AT_LEAST,
    CONDITION_NESTED, /* some object of an array meets all of them */
    /* On the point. */
    CONDITION_HAS_ID,
    CONDITION_HAS_VECTOR,
    CONDITION_IN_SLICE,
    /* On a column: some value of the item must meet it. */
    CONDITION_BETWEEN,
    CONDITION_AMONG,
    CONDITION_EXCEPT,
    CONDITION_PREFIX,
    CONDITION_SUBSTRING,
    CONDITION_ALL_WORDS,
    CONDITION_ANY_WORD,
    CONDITION_PHRASE,
    CONDITION_IN_REGION
} condition_kind;

/* A value to look for. Text gets its key from each column's lexicon. */
typedef struct {
    cell cell;
    span text;
} operand;

typedef struct condition {
    condition_kind kind;
    struct condition *first_child, *last_child, *next;
    column_key key;
    size_t count; /* of operands or ids, or of the children that must hold */
    union {
        const key_run *runs; /* one for each type */
        const operand *operands;
        const point_id *ids; /* sorted */
        const region *region;
        const char *vector_name;
        id_slice slice;
        span text; /* binding turns that of a READ_WORDS column into operands */
    };
    /* Set by condition_bind(). */
    bool is_bound;
    bool wants_strings; /* no other value passes an `except` */
    bool joins_values;  /* the words may lie in different values of the item */
} condition;

struct filter {
    condition root;
    XXH128_hash_t fingerprint; /* of its text */
};

/* Appends a child, which starts with its parent's key. */
status condition_add(task *t, condition *parent, condition_kind kind, condition **out);

/* Adds the conditions of an object with a `key` to `parent`. */
status parse_field_condition(task *t, const json *node, const column_key *within,
                             condition *parent);
/* The same for the object of an `is_empty` or an `is_null`, which `test` names. */
status parse_presence(task *t, const json *node, const char *test, const column_key *within,
                      condition *parent);
/* Reads the `key` of an object. */
status parse_key(task *t, const json *node, const column_key *within, column_key *out);

/* For qsort() and bsearch(). */
int compare_point_ids(const void *a, const void *b);
