/* Sparse vectors and multivectors from a request, as cells that are not prepared yet. */
#pragma once

#include "core/payload/analyzer.h"
#include "core/vectors/vectors.h"

/* {indices, values}, or a document: {text, model, options}. */
status read_sparse_vector(task *t, const json *node, const char *what, text_role role,
                          const void **cells);
/* An array of vectors, or one vector by itself. */
status read_multivector(task *t, const json *node, const char *what, size_t size,
                        const void **cells);
/* Always fails: akin has no model but BM25. */
status refuse_model(task *t, const json *node);
