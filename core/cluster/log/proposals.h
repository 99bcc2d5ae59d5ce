/* The replicator: each kind of write, as the entries that make it. */
#pragma once

#include "core/store/replicator.h"

replicator proposals(void);
