/* Which columns of a table are the id, the vector and the payload. */
#pragma once

#include "server/formats/import/csv_table.h"

typedef enum {
    COLUMN_PAYLOAD,       /* and any column whose role is yet to be found */
    COLUMN_WHOLE_PAYLOAD, /* a JSON object, whose members join the payload */
    COLUMN_ID,
    COLUMN_ROW_NUMBER, /* pandas' default index: dropped, as long as it counts from 0 */
    COLUMN_DROPPED,
    COLUMN_UNUSED, /* has no name, and must stay empty */
    COLUMN_VALUE,  /* one value of the vector */
    COLUMN_LIST,   /* the whole vector */
    COLUMN_FEATURE /* one of a model's, by its name */
} column_role;

typedef struct {
    span name; /* terminated; empty if it has none */
    column_role role;
    size_t position; /* of a COLUMN_VALUE or COLUMN_FEATURE in the vector */
    bool is_text;    /* so that values which look like numbers stay strings too */
    bool is_id_too;  /* a model may have been trained on the ids */
} csv_column;

typedef struct {
    csv_table table; /* its records are void once reading has begun */
    csv_column *columns;
    size_t vector_size; /* where the plan gives zero, the size that the file suggests */
    char point;
    bool has_id, has_vector, has_named_features;
} csv_layout;

/* Leaves the stream before the first row of data. */
status csv_find_layout(task *t, const import_plan *plan, text_stream *stream, csv_layout *out);
/* A column by its name, or by its number from 1. */
status csv_find_column(task *t, const csv_layout *layout, const char *option, span name,
                       size_t *out);
/* Gives COLUMN_VALUE or COLUMN_LIST to some of the columns that have no other role. */
status csv_find_vector(task *t, const import_plan *plan, csv_layout *layout);
/* Gives COLUMN_FEATURE to all of a model's features, if the header names any. */
status csv_find_features(task *t, const import_plan *plan, csv_layout *layout);
status csv_read_feature(task *t, const forest_model *model, size_t feature, csv_cell cell,
                        char point, void *cells);

static inline size_t csv_count(const csv_layout *layout, size_t at, unsigned kinds) {
    return csv_count_down(&layout->table, layout->table.rows, at, kinds);
}
