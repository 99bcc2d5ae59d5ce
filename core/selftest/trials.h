/* Typical work at rising sizes, for the calibration to time. Nothing checks the answers. */
#pragma once

#include "core/base/task.h"

/* Each level is up to TRIAL_GROWTH times the work of the one before. */
enum { TRIAL_KINDS = 4, TRIAL_LEVELS = 5, TRIAL_GROWTH = 16 };

status trial_run(task *t, size_t kind, size_t level);
