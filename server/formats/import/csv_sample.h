/* The top of a delimited file: its delimiter, its header if it has one, and the first rows. */
#pragma once

#include "server/formats/import/csv_value.h"

typedef struct {
    char delimiter;
    size_t width;             /* columns, without empty ones at the end */
    const csv_record *header; /* NULL if there is none */
    const csv_record *rows;   /* each has `width` cells at least; they borrow the stream's window */
    size_t row_count;
    size_t top_line; /* of the header, or else of the first row */
} csv_sample;

/* Leaves the stream before the first row of data. Refuses a file without one. */
status csv_take_sample(task *t, const import_plan *plan, text_stream *stream, csv_sample *out);

/* Refuses a row that is too short, or has anything past the last column. */
status csv_check_width(task *t, const csv_sample *sample, const csv_record *record);

/* With either decimal mark, since the file's is not known yet. */
cell_kind csv_classify_loosely(span text);
