/* Bringing the data of a single akin into the cluster that its folder has joined. */
#pragma once

#include "core/base/task.h"
#include "server/services.h"

/* Does nothing unless data has been set aside and not yet brought in. A name that the cluster has
 * already is left alone, so it can be run again after a crash. */
status adopt_standalone_data(task *t, const services *served);
