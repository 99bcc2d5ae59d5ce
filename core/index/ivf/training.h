/* From a client's settings to an index. */
#pragma once

#include "core/index/ivf/ivf.h"

status ivf_plan(task *t, const vector_field *field, const index_settings *settings,
                index_facts *out);
/* See index_kind. */
status ivf_build(task *t, const index_order *order, vector_index **out, span *stored);
