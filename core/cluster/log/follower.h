/* The thread that applies the log, and never skips an entry. When it cannot apply one it stalls and
 * tries again. When the log no longer has what it needs, or its data has gone bad, it copies a
 * replica's. */
#pragma once

#include "core/cluster/state.h"

/* It lives in the task, and runs as the cluster's `follower`. */
status follower_start(task *t, cluster *cl);
