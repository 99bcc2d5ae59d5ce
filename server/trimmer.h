/* Keeps the process's size near what the memory limit counts. */
#pragma once

#include "core/base/task.h"

/* Its thread ends with the task. */
status trimmer_start(task *t);
