/* Reading a dense view in place. */
#include "core/vectors/dense/rows.h"

#include "core/base/pool.h"

static size_t rows_in_chunk(const dense_layout *layout, size_t rows, size_t chunk) {
    size_t first = chunk << layout->chunk_shift;
    return min_size(rows - min_size(first, rows), (size_t)1 << layout->chunk_shift);
}

static void verify_chunk(const dense_view *dense, dense_chunk *chunk) {
    if (chunk->file && !chunk->is_verified) {
        const dense_layout *layout = &dense->layout;
        size_t rows = chunk->stored_rows;
        bool is_sound =
            mapped_file_verify(chunk->file, chunk->cells, dense_stored_bytes(layout, rows));
        for (dense_plane p = 0; p < DENSE_PLANES && chunk->planes[p]; p++) {
            is_sound &= mapped_file_verify(chunk->file, chunk->planes[p],
                                           dense_plane_bytes(layout, p, rows));
        }
        chunk->is_verified = is_sound;
    }
}

typedef struct {
    const task *task;
    const dense_view *view;
} verification;

static void verify_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const verification *v = context;
    if (!task_is_over(v->task)) {
        verify_chunk(v->view, v->view->chunks[index]);
    }
}

static const dense_chunk *first_unverified(const dense_view *dense) {
    for (size_t i = 0; i < dense->layout.chunk_count && dense->chunks[i]->file; i++) {
        if (!dense->chunks[i]->is_verified) {
            return dense->chunks[i];
        }
    }
    return NULL;
}

static status fail_damaged(task *t, const mapped_file *file) {
    return fail(t, STATUS_DAMAGED, "a file is damaged: %s", mapped_file_damage(file));
}

status dense_verify(task *t, const vector_view *view) {
    const dense_view *dense = dense_view_of(view);
    if (!first_unverified(dense)) {
        return STATUS_OK;
    }
    parallel_for(t, dense->layout.chunk_count, verify_step, &(verification){t, dense});
    TRY(task_check(t));
    const dense_chunk *bad = first_unverified(dense);
    return bad ? fail_damaged(t, bad->file) : STATUS_OK;
}

static void verify_bytes(dense_verifier *base, size_t index, const void *bytes, size_t size) {
    lazy_verifier *self = (lazy_verifier *)base;
    const dense_chunk *chunk = self->view->chunks[index];
    /* The gap after a segment's rows can lie past the end of its file, which verifies as sound. */
    if (chunk->file && !chunk->is_verified && !mapped_file_verify(chunk->file, bytes, size)) {
        self->damaged = chunk->file;
    }
}

lazy_verifier lazy_verifier_of(const vector_view *view) {
    return (lazy_verifier){{verify_bytes}, dense_view_of(view), NULL};
}

status lazy_verifier_check(task *t, const lazy_verifier *verifier) {
    return verifier->damaged ? fail_damaged(t, verifier->damaged) : STATUS_OK;
}

static block cell_block(const vector_view *view, size_t index) {
    const dense_view *dense = dense_view_of(view);
    const dense_chunk *chunk = dense->chunks[index];
    size_t row_bytes = dense_stored_bytes(&dense->layout, 1);
    return (block){chunk->cells_id, view->table_id, chunk->cells,
                   rows_in_chunk(&dense->layout, view->rows, index) * row_bytes,
                   chunk->capacity * row_bytes};
}

void dense_cell_blocks(const vector_view *view, block *blocks) {
    const dense_view *dense = dense_view_of(view);
    for (size_t i = 0; i < dense->layout.chunk_count; i++) {
        verify_chunk(dense, dense->chunks[i]);
        blocks[i] = cell_block(view, i);
    }
}

void dense_all_blocks(const vector_view *view, block *blocks) {
    const dense_view *dense = dense_view_of(view);
    const dense_layout *layout = &dense->layout;
    for (size_t i = 0; i < layout->chunk_count; i++) {
        const dense_chunk *chunk = dense->chunks[i];
        size_t rows = rows_in_chunk(layout, layout->coded_rows, i);
        blocks[i] = cell_block(view, i);
        for (dense_plane p = 0; p < DENSE_PLANES; p++) {
            blocks[(1 + p) * layout->chunk_count + i] =
                (block){chunk->plane_ids[p], view->table_id, rows ? chunk->planes[p] : NULL,
                        dense_plane_bytes(layout, p, rows),
                        rows ? dense_plane_bytes(layout, p, chunk->capacity) : 0};
        }
    }
}

void dense_score_rows(instruction_set isa, const vector_view *view, const float *query,
                      const uint32_t *rows, size_t count, float *scores) {
    enum { AT_ONCE = 128 };
    dense_formula formula = dense_view_of(view)->layout.formula;
    datatype type = dense_view_of(view)->layout.datatype;
    for (size_t first = 0; first < count; first += AT_ONCE) {
        const void *cells[AT_ONCE];
        double sums[AT_ONCE];
        size_t some = min_size(AT_ONCE, count - first);
        for (size_t i = 0; i < some; i++) {
            cells[i] = dense_row(view, rows[first + i]);
        }
        dense_sums(isa, &(dense_pairs){formula, view->size, query, cells, some, type}, sums);
        for (size_t i = 0; i < some; i++) {
            scores[first + i] = dense_score_of_sum(formula, sums[i]);
        }
    }
}
