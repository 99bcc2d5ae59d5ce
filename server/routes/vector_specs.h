/* A collection's vectors, as they are described in requests and replies. */
#pragma once

#include "core/collection/catalog.h"
#include "core/json/writer.h"

/* Sets the plan's vectors from the body of a creation. */
status read_vector_specs(task *t, const json *body, collection_plan *plan);
/* The body of a request to add a vector. `spec` has its name already. */
status read_added_vector(task *t, const json *body, vector_spec *spec, span *sparse_settings);
/* Refuses a PATCH that names a vector that there is not, or would change more than its tuning. */
status check_vector_changes(task *t, const json *body, const snapshot *s);
/* Whether its `modifier` is `idf`. */
bool settings_use_idf(span sparse_settings);
bool vector_uses_idf(const vector_field *field);
/* The members of `config.params` that describe them. */
void put_vector_specs(json_writer *w, const snapshot *s);
