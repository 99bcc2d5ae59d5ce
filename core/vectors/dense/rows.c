/* Reading a dense view in place. */
#include "core/vectors/dense/rows.h"

static size_t rows_in_chunk(const dense_layout *layout, size_t rows, size_t chunk) {
    size_t first = chunk << layout->chunk_shift;
    return min_size(rows - min_size(first, rows), (size_t)1 << layout->chunk_shift);
}

void dense_cell_blocks(const vector_view *view, block *blocks) {
    const dense_view *dense = dense_view_of(view);
    size_t row_bytes = view->size * sizeof(float);
    for (size_t i = 0; i < dense->layout.chunk_count; i++) {
        const dense_chunk *chunk = dense->chunks[i];
        blocks[i] = (block){chunk->cells_id, view->table_id, chunk->cells,
                            rows_in_chunk(&dense->layout, view->rows, i) * row_bytes,
                            chunk->capacity * row_bytes};
    }
}

void dense_panel_blocks(const vector_view *view, block *blocks) {
    const dense_view *dense = dense_view_of(view);
    const dense_layout *layout = &dense->layout;
    for (size_t i = 0; i < layout->chunk_count; i++) {
        const dense_chunk *chunk = dense->chunks[i];
        size_t panels = rows_in_chunk(layout, layout->coded_rows, i) / PANEL_ROWS;
        blocks[i] = (block){chunk->panels_id, view->table_id, panels ? chunk->panels : NULL,
                            panels * layout->panel_bytes,
                            panels ? chunk->capacity / PANEL_ROWS * layout->panel_bytes : 0};
    }
}

void dense_score_rows(instruction_set isa, const vector_view *view, const float *query,
                      const uint32_t *rows, size_t count, float *scores) {
    enum { AT_ONCE = 128 };
    dense_formula formula = dense_view_of(view)->layout.formula;
    for (size_t first = 0; first < count; first += AT_ONCE) {
        const float *cells[AT_ONCE];
        double sums[AT_ONCE];
        size_t some = min_size(AT_ONCE, count - first);
        for (size_t i = 0; i < some; i++) {
            cells[i] = dense_row(view, rows[first + i]);
        }
        dense_sums(isa, &(dense_pairs){formula, view->size, query, cells, some}, sums);
        for (size_t i = 0; i < some; i++) {
            scores[first + i] = dense_score_of_sum(formula, sums[i]);
        }
    }
}
