/* From rows to their lists and codes. */
#pragma once

#include "core/base/progress.h"
#include "core/index/ivf/model.h"

/* A model in the form that the kernels read. */
typedef struct {
    const index_model *model;
    centroid_table lists, words;
} encoder;

status encoder_create(task *t, const index_model *model, encoder *out);

/* Each row less its nearest centroid, laid out by the model's shape. */
status encoder_residuals(task *t, const encoder *e, const row_batch *batch, uint32_t *lists,
                         row_batch *out);

typedef struct {
    const uint32_t *rows;
    size_t count;
    uint32_t *lists;
    uint8_t *codes; /* count x code_bytes */
} encoded_rows;

/* The caller lists the rows and provides the arrays. */
status encode_rows(task *t, const encoder *e, const vector_view *view, const encoded_rows *out,
                   progress stage);

/* A rough cost of a row on one core. */
double encoder_seconds_a_row(const encoder *e);
