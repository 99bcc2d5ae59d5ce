/* Plans the bounds with which a weighted search passes over most rows of a chunk. */
#pragma once

#include "core/cpu/leaf/loops.h"

/* Beyond this, a chunk's matches outgrow the second cache. */
enum { LEAF_SCREEN_MOST_TREES = 4096 };

/* A screen for each of the scan's queries. */
status leaf_screens_plan(task *t, const leaf_scan *scan, leaf_screen **out);
/* The units of bound that a row needs, if its score is to be at least this. */
size_t leaf_screen_least(const leaf_screen *screen, float score);
