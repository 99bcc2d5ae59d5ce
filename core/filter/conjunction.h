#pragma once

#include "core/filter/filter.h"

/* A filter that passes what both pass. Either may be NULL. It borrows from them. */
status filter_both(task *t, const filter *a, const filter *b, const filter **out);
