/* Replacing a node's data by that of another node of its shard, file by file. */
#pragma once

#include "core/cluster/state.h"

/* For the follower, with no session open. Nothing here is touched until all of it has come. Success
 * saves a checkpoint from which the log can be followed. */
status copy_from_replica(task *t, cluster *cl, const char *reason);
