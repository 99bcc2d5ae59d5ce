/* Leaf search that keeps a float for each row, as weights and lists need. */
#pragma once

#include "core/compute/backend.h"

kernel leaf_top_by_sums, leaf_scores_by_sums;
