/* Rows whose lengths differ: the storage that sparse vectors and multivectors share. A segment
 * holds their numbers end to end, and where each row ends. The tail holds them in blocks that never
 * move. See vector_kind for what the functions of the same names promise. */
#pragma once

#include "core/vectors/vectors.h"

enum { RAGGED_NUMBER_SECTION, RAGGED_END_SECTION, RAGGED_SECTIONS };

/* Each kind's own part begins with this. */
typedef struct {
    vector_part base;
    const mapped_file *file;
    span numbers;
    const uint64_t *ends;
} ragged_part;

/* Each kind's own view begins with this. */
typedef struct {
    vector_view base;
    struct ragged_store *store; /* shared with the table */
    const struct tail_block *newest;
    size_t stored_rows; /* those that are not in a gap */
    size_t host_bytes;
} ragged_view;

/* Each kind's own table begins with this, and has a view of all its rows. */
typedef struct {
    vector_table base;
    ragged_view *whole;
} ragged_table;

/* The table is zeroed but for `whole`, and is released through that. */
status ragged_start(task *t, const vector_spec *spec, sealed_rows sealed, ragged_table *table);
status ragged_append(task *t, ragged_table *table, const span *rows, size_t count);
void ragged_truncate(ragged_table *table, size_t rows);
/* For a copy of a view. */
void ragged_retain(const ragged_view *view);
void ragged_release(const ragged_view *view);

/* Empty for a row in a gap, and for one that is damaged, which is reported. */
span ragged_row(const vector_view *view, size_t row);

/* Where a row's numbers lie, for a kernel: in a part, or else in a block of the tail. */
typedef struct {
    span numbers; /* not verified yet */
    const ragged_part *part;
    block tail; /* it ends with the row */
} ragged_place;

ragged_place ragged_find(const vector_view *view, size_t row);

status ragged_write_rows(task *t, vector_sink to, const span *rows, size_t count);
status ragged_open_part(task *t, vector_source from, size_t rows, ragged_part *part);

/* These go into a kind's table as they are. */
status ragged_refuse_matrix(task *t, const vector_spec *spec, matrix *rows, size_t *bad_row);
status ragged_create(task *t, const vector_spec *spec, vector_table **out);
void ragged_read(const vector_view *view, size_t first_row, size_t rows, void *cells);
void ragged_stay_cold(task *t, const vector_view *view);
size_t ragged_row_size(const vector_table *table, size_t row);
size_t ragged_part_step(const vector_spec *spec);
