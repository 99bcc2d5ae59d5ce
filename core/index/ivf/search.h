/* See index_kind. */
#pragma once

#include "core/index/kind.h"

bool ivf_is_steered(const search_params *params);
status ivf_choose_efforts(task *t, const index_cover *cover, const index_batch *batch);
status ivf_search(task *t, const index_cover *cover, index_search *searches, size_t count);
void ivf_effort_range(const index_cover *cover, size_t limit, index_effort *least,
                      index_effort *most);
