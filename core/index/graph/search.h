/* See index_kind. */
#pragma once

#include "core/index/kind.h"

bool graph_is_steered(const search_params *params);
status graph_choose_efforts(task *t, const index_cover *cover, const index_batch *batch);
status graph_search(task *t, const index_cover *cover, index_search *searches, size_t count);
void graph_effort_range(const index_cover *cover, size_t limit, index_effort *least,
                        index_effort *most);
