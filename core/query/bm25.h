/* Text as a sparse vector, with the token ids and weights of Qdrant's `qdrant/bm25` model. The
 * weights are BM25's term-frequency part; the vector's `idf` modifier supplies the rest. */
#pragma once

#include "core/payload/analyzer.h"

typedef struct {
    double k, b, average_length;
    analyzer_options analysis;
} bm25_options;

/* `object` may be NULL. */
status bm25_read_options(task *t, const json *object, bm25_options *out);
/* The cells of a sparse row. In a query each token has a weight of 1. */
status bm25_embed(task *t, const bm25_options *options, span text, text_role role, span **cells);
