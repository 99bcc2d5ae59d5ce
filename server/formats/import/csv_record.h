/* Splits delimited text into records and cells. */
#pragma once

#include "server/formats/import/text_stream.h"

typedef struct {
    char delimiter;
    bool has_quotes; /* or else a quote is a character like any other */
} csv_dialect;

typedef struct {
    span text; /* without its quotes, or the blanks around it */
    bool has_doubled_quotes;
    unsigned kind; /* a cell_kind; only among a table's first rows */
} csv_cell;

typedef struct {
    csv_cell *cells;
    size_t capacity; /* cells past it are counted, and not kept */
    size_t count;
    size_t used; /* up to the last cell that is not empty; zero for a blank record */
    size_t line;
    size_t empty_row_line; /* of a blank row that was passed on the way here; or zero */
    bool has_breaks;       /* inside quotes */
} csv_record;

typedef enum { CSV_RECORD, CSV_END, CSV_NEEDS_MORE, CSV_OPEN_QUOTE, CSV_STRAY_QUOTE } csv_outcome;

/* Consumes a record only if it returns CSV_RECORD. A space as the delimiter stands for any run of
 * them. A list of numbers in square brackets is one cell, even without quotes. */
csv_outcome csv_split(text_stream *stream, csv_dialect dialect, csv_record *record);

/* The next record that is not blank, extending the stream as needed. At the end `used` is zero.
 * Only a blank row of full width counts for `empty_row_line`. */
status csv_next_record(task *t, text_stream *stream, csv_dialect dialect, csv_record *record);

/* Doubled quotes become single. */
status csv_cell_text(task *t, csv_cell cell, span *out);
