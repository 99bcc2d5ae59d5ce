#pragma once

#include "core/compute/block.h"

#define DENSITY_OPERATIONS(X)
