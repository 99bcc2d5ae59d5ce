#pragma once

#include "core/compute/block.h"

#define LEAF_OPERATIONS(X)
