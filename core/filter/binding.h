#pragma once

#include "core/filter/condition.h"

/* A condition on a column, as the snapshot's declared indexes make it: with the column that it
 * reads, and its text as tokens. */
status condition_bind(task *t, const condition *c, const snapshot *s, condition *out);
