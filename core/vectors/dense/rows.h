/* The rows behind a view of dense_vectors, for code that reads them in place. */
#pragma once

#include "core/cpu/dense/sums.h"
#include "core/vectors/vectors.h"

/* What the int8 copy is measured from, so that an offset shared by the rows costs no precision. */
typedef struct {
    const float *centre;
    const float *direction; /* the centre at length 1, or zeros */
    double length;          /* of the centre */
    double along;           /* centre . direction */
    uint64_t name;          /* the same for the same centre */
} dense_frame;

/* Host memory for 1 << chunk_shift rows. Only a table's last chunk may have room for fewer. */
typedef struct {
    char *cells;                /* row after row, in the layout's datatype */
    char *planes[DENSE_PLANES]; /* NULL while the table is too small to gain from a copy */
    size_t capacity;
    uint64_t cells_id, plane_ids[DENSE_PLANES];
    _Atomic size_t references;
    struct compute *compute;
    /* Only for a chunk of a segment. */
    const mapped_file *file;
    const dense_frame *frame;
    size_t stored_rows;
    atomic_bool is_verified;
} dense_chunk;

typedef struct {
    vector_view base;
    dense_layout layout;
    dense_chunk *const *chunks;
    const dense_frame *frame; /* of the last coded rows, if there are any */
    struct dense_shelf *shelf;
} dense_view;

static inline const dense_view *dense_view_of(const vector_view *view) {
    return (const dense_view *)view;
}

static inline size_t dense_stored_bytes(const dense_layout *layout, size_t rows) {
    return rows * dense_row_bytes(layout->datatype, layout->size);
}

/* As stored, and valid as long as the view. The rest of the row's chunk follows it. */
static inline const void *dense_row_address(const vector_view *view, size_t row) {
    const dense_view *dense = dense_view_of(view);
    size_t shift = dense->layout.chunk_shift;
    return dense_row_in(dense->chunks[row >> shift]->cells, shift,
                        dense_stored_bytes(&dense->layout, 1), row);
}

/* The same, with the row verified. */
static inline const void *dense_row(const vector_view *view, size_t row) {
    const dense_view *dense = dense_view_of(view);
    const mapped_file *file = dense->chunks[row >> dense->layout.chunk_shift]->file;
    const void *cells = dense_row_address(view, row);
    if (file) {
        mapped_file_verify(file, cells, dense_stored_bytes(&dense->layout, 1));
    }
    return cells;
}

/* The same as floats. Returns `out`. */
static inline float *dense_copy_row(const vector_view *view, size_t row, float *out) {
    dense_widen(dense_view_of(view)->layout.datatype, dense_row(view, row), view->size, out);
    return out;
}

/* Verifies every row, and the copy, before a kernel is shown them. */
status dense_verify(task *t, const vector_view *view);

/* The rows as blocks, one for each of layout.chunk_count chunks: row r is row
 * r % (1 << layout.chunk_shift) of block r >> layout.chunk_shift. Chunks hold 256 rows or more.
 * It verifies them, if dense_verify() has not. */
void dense_cell_blocks(const vector_view *view, block *blocks);
/* Those, and then the planes of the int8 copy, as dense_layout orders them. It verifies nothing. */
void dense_all_blocks(const vector_view *view, block *blocks);

/* In place of dense_verify(), for a kernel on the CPU: verifies only what that reads. */
typedef struct {
    dense_verifier base;
    const dense_view *view;
    const mapped_file *_Atomic damaged;
} lazy_verifier;

lazy_verifier lazy_verifier_of(const vector_view *view);
/* Afterwards: fails if the kernel has met damage. */
status lazy_verifier_check(task *t, const lazy_verifier *verifier);

/* The scores that `top` gives, bit for bit. dense_key() orders them. Any thread. */
void dense_score_rows(instruction_set isa, const vector_view *view, const float *query,
                      const uint32_t *rows, size_t count, float *scores);

/* Roughly what `top` takes over one query, on one core. */
double dense_top_seconds(const vector_view *view, const top_query *query);
