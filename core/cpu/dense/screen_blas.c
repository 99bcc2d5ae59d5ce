/* The screen as a float32 matrix product, for batches that the int8 codes serve badly. */
#include "core/compute/operations/dense_cells.h"
#include "core/cpu/blas.h"
#include "core/cpu/dense/screen.h"

typedef float floats __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(16)));

enum { WIDTH = 4, PRODUCT_PANELS = 8, PRODUCT_ROWS = PRODUCT_PANELS * PANEL_ROWS };

size_t dense_screen_blas_room(size_t size, size_t queries) {
    return (queries + PRODUCT_ROWS) * size + queries * PRODUCT_ROWS;
}

static void subtract(datatype type, const void *row, const float *centre, size_t size, float *out) {
    size_t at = 0;
    for (; type == DATATYPE_FLOAT32 && at + WIDTH <= size; at += WIDTH) {
        *(floats *)(out + at) =
            *(const floats *)((const float *)row + at) - *(const floats *)(centre + at);
    }
    for (; at < size; at++) {
        out[at] = dense_cell(type, row, at) - centre[at];
    }
}

static uint16_t survivors_of(const dense_high_panel *panel, const screening *query, size_t size,
                             const float *products) {
    float error = query->terms.rounding + (float)(size + 8) * 0x1p-23F * query->terms.length;
    ints bits = {0};
    for (size_t at = 0; at < PANEL_ROWS; at += WIDTH) {
        floats ceiling = *(const floats *)(products + at) +
                         query->terms.weight * *(const floats *)(panel->bias + at) +
                         error * *(const floats *)(panel->length + at);
        bits |= (ceiling >= query->floor) & ((ints){1, 2, 4, 8} << at);
    }
    return (uint16_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

void dense_screen_blas(const dense_top_arguments *top, const panel_run *run, const void *rows,
                       screening *queries, size_t count, float *room) {
    size_t size = top->layout.size;
    datatype type = top->layout.datatype;
    size_t row_bytes = dense_row_bytes(type, size);
    float *centred_queries = room;
    float *centred_rows = centred_queries + count * size;
    float *products = centred_rows + PRODUCT_ROWS * size;
    for (size_t i = 0; i < count; i++) {
        memcpy(centred_queries + i * size, top->centred + queries[i].query * size,
               size * sizeof(float));
    }
    for (size_t first = 0; first < run->panel_count; first += PRODUCT_PANELS) {
        size_t panels = min_size(PRODUCT_PANELS, run->panel_count - first);
        for (size_t row = 0; row < panels * PANEL_ROWS; row++) {
            subtract(type, (const char *)rows + (first * PANEL_ROWS + row) * row_bytes, top->centre,
                     size, centred_rows + row * size);
        }
        blas_multiply(&(blas_product){.rows = count,
                                      .columns = panels * PANEL_ROWS,
                                      .depth = size,
                                      .a = centred_queries,
                                      .a_stride = size,
                                      .b = centred_rows,
                                      .b_stride = size,
                                      .b_transposed = true,
                                      .out = products,
                                      .out_stride = PRODUCT_ROWS});
        for (size_t p = 0; p < panels; p++) {
            const dense_high_panel *panel = high_panel(run, first + p);
            for (size_t i = 0; i < count; i++) {
                queries[i].survivors.panels[first + p] &= survivors_of(
                    panel, &queries[i], size, products + i * PRODUCT_ROWS + p * PANEL_ROWS);
            }
        }
    }
}
