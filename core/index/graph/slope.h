#pragma once

#include "core/index/graph/nodes.h"

/* How fast costs rise with rank around a typical point: from rank k to rank n, by the slope times
 * log(n / k) times half the squared distance at rank k. It falls as the data's dimension rises. */
status graph_slope(task *t, const graph_nodes *nodes, double *out);
