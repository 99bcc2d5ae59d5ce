/* What strict mode asks of a filter. A malformed one passes here, and its own reader refuses it. */
#pragma once

#include "core/segment/snapshot.h"

typedef struct {
    const snapshot *snapshot;
    size_t most_conditions, most_values; /* in all, and in one condition */
    bool needs_indexes;
} filter_rules;

status check_filter_rules(task *t, const filter_rules *rules, const json *filter);
/* If some index has `is_tenant`, the filter's `must` has to match such a key. It may be NULL. */
status check_tenant_is_named(task *t, const snapshot *s, const json *filter);
