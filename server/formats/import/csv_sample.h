/* The top of a delimited file: its delimiter, its header if it has one, and the first rows. */
#pragma once

#include "server/formats/import/csv_value.h"

typedef struct {
    csv_dialect dialect;
    size_t width;             /* columns, without empty ones at the end */
    const csv_record *header; /* NULL if there is none */
    const csv_record *rows;   /* each has `width` cells at least; they borrow the stream's window */
    size_t row_count;
    size_t top_line; /* of the header, or else of the first row */
    bool has_title;
} csv_sample;

/* Leaves the stream before the first row of data. Refuses a file without one. */
status csv_take_sample(task *t, const import_plan *plan, text_stream *stream, csv_sample *out);

/* Refuses a row that is too short, has anything past the last column, or may be several rows. */
status csv_check_row(task *t, const import_plan *plan, const csv_sample *sample,
                     const csv_record *record);
