/* Makes a larger graph from a smaller one, which serves searches meanwhile. */
#pragma once

#include "core/base/progress.h"
#include "core/index/graph/graph.h"
#include "core/index/graph/model.h"

/* Adds the field's next rows: all, if the changed nodes fit in memory. The new stack's top layer
 * lasts as long as the task. */
status graph_grow(task *t, const graph_model *model, const vector_field *field, progress stage,
                  layer_stack *layers);
