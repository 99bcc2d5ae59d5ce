/* The top of a delimited file: its dialect, its header if it has one, and the first rows. */
#pragma once

#include "server/formats/import/csv_value.h"

/* The records borrow the stream's window. Their cells have a `kind`, and none of them is blank. */
typedef struct {
    csv_dialect dialect;
    const csv_record *header; /* NULL if there is none */
    csv_record *rows, *end;
    size_t width;    /* without empty columns at the end */
    size_t top_line; /* of the header, or else of the first row */

    /* What csv_find_table() saw, while `rows` still holds every line. */
    size_t cells, agreeing; /* the commonest number of cells, and how many lines have it */
    csv_record *top;        /* the first line that has the table's shape */
    bool is_named;          /* that line names the id or the vector, above a column of them */
    bool has_title;         /* there are lines above it, and none could be a row or a header */
} csv_table;

/* Works on a copy of the stream, and so within its window. Faults are left to the real reading. */
status csv_find_table(task *t, const import_plan *plan, text_stream stream, csv_dialect dialect,
                      csv_table *out);
/* Whether the line at `top` is a header. Refuses one that could as well be a row or a title. */
status csv_find_header(task *t, const import_plan *plan, const csv_table *table, bool *out);
/* Does both, in the right dialect. Leaves the stream before the first row of data. */
status csv_open_table(task *t, const import_plan *plan, text_stream *stream, csv_table *out);
/* Refuses a row that is too short, has anything past the last column, or may be several rows. */
status csv_check_row(task *t, const import_plan *plan, const csv_table *table,
                     const csv_record *row);

/* How many of a line's cells name a feature of the plan's model. */
size_t csv_count_features(const import_plan *plan, const csv_record *line);
/* Cells of any of the kinds: in a line, or in a column from one line down. */
size_t csv_count_across(const csv_record *line, unsigned kinds);
size_t csv_count_down(const csv_table *table, const csv_record *from, size_t at, unsigned kinds);
