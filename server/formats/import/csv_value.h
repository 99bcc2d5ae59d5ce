/* What the text of a cell means. `point` is the decimal mark. */
#pragma once

#include "core/json/writer.h"
#include "server/formats/import/csv_record.h"
#include "server/formats/import/reader.h"

typedef enum {
    CELL_EMPTY = 1,
    CELL_GAP = 2, /* blanks, or a word such as NA or NaN */
    CELL_INTEGER = 4,
    CELL_REAL = 8,
    CELL_BOOLEAN = 16,
    CELL_UUID = 32,
    CELL_LIST = 64, /* of numbers, in brackets */
    CELL_TEXT = 128,
    CELL_MISSING = CELL_EMPTY | CELL_GAP,
    CELL_NUMBER = CELL_INTEGER | CELL_REAL,
    CELL_VALUE = CELL_NUMBER | CELL_UUID | CELL_LIST /* what no title or name is */
} cell_kind;

/* A `point` of zero takes either mark, for as long as the file's is not known. */
cell_kind csv_classify(span text, char point);

/* Without spaces, no-break ones included, at either end. */
span csv_trim(span text);

/* Whether the text is one of the words, which are parted by spaces, in any case. */
bool csv_is_one_of(span text, const char *words);

/* A number such as 1.234 or 12,500, whose mark might part thousands. */
bool csv_may_be_thousands(span text);

/* A number such as 1,234.5 or 1.234.567, whose digits a mark other than the decimal one parts in
 * threes. A plain space counts only if `is_asked`, since telephone numbers have them too. */
bool csv_has_thousands(span text, char point, bool is_asked);
/* Such a number without its separators, and with `point` before any fraction. */
status csv_drop_thousands(task *t, char point, span *text);

/* One cell of a vector. */
status csv_read_number(task *t, span text, char point, number_kind kind, void *cell);

/* A whole vector in one cell, as Python, NumPy, JSON or PostgreSQL write it, or without brackets.
 */
status csv_read_list(task *t, span text, char point, const vector_shape *shape, void *cells);
/* How many values such a cell holds; zero if it is not a list of numbers. */
size_t csv_list_length(span text, char point);

/* Whether a cell that has its kind is neither missing, nor a number, boolean, array or object. */
status csv_is_plain_text(task *t, csv_cell cell, char point, bool *out);
/* Writes a payload member, unless the cell is a gap. With `as_text` every value is a string. */
status csv_put_member(task *t, json_writer *w, span name, csv_cell cell, char point, bool as_text);
