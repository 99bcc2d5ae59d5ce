/* What the start-up's self-test and calibration chose, for /stats. */
#pragma once

#include "core/compute/compute.h"
#include "core/json/document.h"

/* Adds an object to the root, or null without a GPU. */
void put_gpu_choices(document *d, const char *name, compute *c);
