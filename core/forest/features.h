/* Raw features in place of leaves, for a vector that has a model. */
#pragma once

#include "core/segment/snapshot.h"

/* Loads an XGBoost JSON model, for ATTACHMENT_MODEL. */
extern const attachment_type forest_model_attachment;

/* NUMBERS_FLOAT_OR_GAP in, NUMBERS_LEAF out, ready to store or to query with. Refuses a vector
 * without a model, and rows of the wrong width. */
status forest_leaves(task *t, const vector_field *field, const matrix *features, matrix *leaves);
/* How many features a row must have. Refuses a vector without a model. */
status forest_feature_count(task *t, const vector_field *field, size_t *out);
/* Refuses a vector that cannot have a model. */
status forest_check_vector(task *t, const vector_spec *spec);
