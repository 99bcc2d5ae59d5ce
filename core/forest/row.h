/* One row of a model's cells, from what a client calls its features. */
#pragma once

#include "core/forest/model.h"
#include "core/json/json.h"

/* From a list in the model's order, or an object by name. */
status forest_read_row(task *t, const forest_model *model, const json *node, void *cells);
/* The same from an object that may have other members. */
status forest_read_record(task *t, const forest_model *model, const json *record, void *cells);
/* Refuses a model whose features have no names that can be used. */
status forest_check_names(task *t, const forest_model *model);
/* Sets one of a row's cells. */
status forest_put_value(task *t, const forest_model *model, size_t feature, feature_value value,
                        void *cells);
