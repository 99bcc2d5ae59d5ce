/* Which columns of a table are the id, the vector and the payload. Where the file leaves doubt, the
 * refusal names the option that settles it. */
#pragma once

#include "server/formats/import/csv_sample.h"

typedef enum {
    COLUMN_PAYLOAD,
    COLUMN_WHOLE_PAYLOAD, /* a JSON object, whose members join the payload */
    COLUMN_ID,
    COLUMN_ROW_NUMBER, /* pandas' default index: dropped, as long as it counts from 0 */
    COLUMN_DROPPED,
    COLUMN_UNUSED, /* has no name, and must stay empty */
    COLUMN_VALUE,  /* one value of the vector */
    COLUMN_LIST    /* the whole vector */
} column_role;

typedef struct {
    span name; /* terminated; empty if it has none */
    column_role role;
    size_t position;                /* of a COLUMN_VALUE in the vector */
    bool is_text;                   /* so that values which look like numbers stay strings too */
    size_t counts[CELL_KIND_COUNT]; /* in the sample */
} csv_column;

typedef struct {
    csv_column *columns;
    size_t width;
    size_t vector_size; /* where the plan gives zero, the size that the file suggests */
    char point;
    bool has_id, has_vector;
} csv_layout;

/* Takes the column's number twice. */
#define INDEX_IN_DOUBT                                                                             \
    "column %zu has no name and does not count 0, 1, 2...: say id_column=%zu if it holds the "     \
    "ids, "                                                                                        \
    "or leave id_column= empty to drop it"

status csv_find_layout(task *t, const import_plan *plan, const csv_sample *sample, csv_layout *out);

/* A column by its name, or by its number from 1. */
status csv_find_column(task *t, const csv_layout *layout, const char *option, span name,
                       size_t *out);
/* Gives COLUMN_VALUE or COLUMN_LIST to some of the columns that have no other role. */
status csv_find_vector(task *t, const import_plan *plan, const csv_sample *sample,
                       csv_layout *layout);

static inline bool csv_column_is_free(const csv_column *column) {
    return column->role == COLUMN_PAYLOAD;
}
