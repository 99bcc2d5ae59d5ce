/* The weighted parts of the self-tests of leaf_top and leaf_scores. */
#pragma once

#include "core/base/task.h"

status selftest_weighted_top(task *t);
status selftest_weighted_scores(task *t);
