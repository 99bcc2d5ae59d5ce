/* Boxes, circles and polygons on the Earth. As in Qdrant, the border is outside. */
#pragma once

#include "core/json/json.h"

typedef struct region region;

typedef struct {
    double latitude, longitude;
} place;

status place_parse(task *t, const json *node, const char *what, place *out);
/* In metres, along the surface. */
double place_distance(place a, place b);

status region_parse_box(task *t, const json *node, const region **out);
status region_parse_circle(task *t, const json *node, const region **out);
status region_parse_polygon(task *t, const json *node, const region **out);

bool region_contains(const region *area, place p);
