/* Where the table lies in a file's first lines, if they are split by one delimiter. */
#pragma once

#include "server/formats/import/csv_value.h"

typedef struct {
    csv_record record;
    size_t filled, values; /* cells that are not empty; numbers, lists and UUIDs among them */
    bool has_only_gaps, follows_blank;
} csv_line;

typedef struct {
    csv_line *lines; /* none is blank */
    size_t count;
    size_t width, agreeing; /* the commonest number of cells, and how many lines have it */
    size_t used;            /* the width without empty columns at the end */
    size_t top;             /* the first line that has the table's shape */
    bool is_named;          /* that line names the id or the vector, above a column of them */
    bool may_start_at_top;  /* no line above could be a row, or the header of `top` */
} csv_table;

/* Works on a copy of the stream, and so within its window. Faults are left to the real reading. */
status csv_find_table(task *t, const import_plan *plan, text_stream stream, csv_dialect dialect,
                      csv_table *out);

/* Whether the line at `top` is a header. Refuses one that could as well be a row. */
status csv_find_header(task *t, const import_plan *plan, const csv_table *table, bool *out);
