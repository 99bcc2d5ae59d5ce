#pragma once

#include "core/compute/block.h"

#define DENSE_OPERATIONS(X)
