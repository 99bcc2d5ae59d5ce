#pragma once

#include "core/compute/block.h"

#define INDEX_OPERATIONS(X)
