/* What the start-up's self-test and calibration chose, for /stats. */
#pragma once

#include "core/compute/compute.h"
#include "core/json/writer.h"

/* An object, or null without a GPU. */
void put_gpu_choices(json_writer *w, compute *c);
