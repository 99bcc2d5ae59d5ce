#pragma once

#include "core/base/task.h"

/* The graph's loops run only on the CPU, and so are no operation of the dispatcher's. */
status selftest_graph(task *t);
