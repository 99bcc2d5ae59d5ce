/* Raw features in place of leaves, for a vector that has a model. */
#pragma once

#include "core/forest/model.h"
#include "core/segment/snapshot.h"

/* For ATTACHMENT_MODEL. */
extern const attachment_type forest_model_attachment;
/* The bytes to attach, for a model file and the value that means missing to it, or NaN. */
status forest_attachment_bytes(task *t, span file, double missing, span *out);

/* Refuses a vector that cannot have a model. */
status forest_check_vector(task *t, const vector_spec *spec);
/* Refuses a vector without a model. */
status forest_model_of(task *t, const vector_field *field, const forest_model **out);
/* Rows of the model's cells in, which it may change. NUMBERS_LEAF out, to store or to query with.
 */
status forest_leaves(task *t, const forest_model *model, matrix *features, matrix *leaves);
