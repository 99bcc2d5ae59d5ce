#include "core/filter/region.h"

#include <math.h>

static const double MEAN_EARTH_RADIUS_METRES = 6371008.8;
static const double RADIANS_PER_DEGREE = M_PI / 180;

typedef struct {
    place *corners; /* the last repeats the first */
    size_t count;
} ring;

struct region {
    bool (*contains)(const region *area, place p);
    place top_left, bottom_right;
    place centre;
    double radius;
    ring *rings; /* the outline, then the holes */
    size_t ring_count;
};

bool region_contains(const region *area, place p) {
    return area->contains(area, p);
}

static bool box_contains(const region *box, place p) {
    bool past_west = p.longitude > box->top_left.longitude;
    bool before_east = p.longitude < box->bottom_right.longitude;
    bool spans_date_line = box->top_left.longitude > box->bottom_right.longitude;
    return p.latitude < box->top_left.latitude && p.latitude > box->bottom_right.latitude &&
           (spans_date_line ? past_west || before_east : past_west && before_east);
}

static double haversine(double degrees) {
    double half = sin(degrees * RADIANS_PER_DEGREE / 2);
    return half * half;
}

double place_distance(place a, place b) {
    double shrink = cos(a.latitude * RADIANS_PER_DEGREE) * cos(b.latitude * RADIANS_PER_DEGREE);
    double apart =
        haversine(a.latitude - b.latitude) + shrink * haversine(a.longitude - b.longitude);
    return 2 * asin(sqrt(fmin(apart, 1))) * MEAN_EARTH_RADIUS_METRES;
}

static bool circle_contains(const region *circle, place p) {
    double northward = fabs(p.latitude - circle->centre.latitude);
    return northward * RADIANS_PER_DEGREE * MEAN_EARTH_RADIUS_METRES <= circle->radius &&
           place_distance(p, circle->centre) < circle->radius;
}

typedef enum { OUTSIDE, ON_BORDER, INSIDE } side;

/* Counts the edges that a ray from the place crosses. */
static side side_of_ring(const ring *r, place p) {
    bool inside = false;
    for (size_t i = 1; i < r->count; i++) {
        place a = {r->corners[i - 1].latitude - p.latitude,
                   r->corners[i - 1].longitude - p.longitude};
        place b = {r->corners[i].latitude - p.latitude, r->corners[i].longitude - p.longitude};
        double turn = a.longitude * b.latitude - a.latitude * b.longitude;
        if (turn == 0 && a.latitude * b.latitude <= 0 && a.longitude * b.longitude <= 0) {
            return ON_BORDER;
        }
        inside ^= (a.latitude > 0) != (b.latitude > 0) && (turn > 0) == (b.latitude > 0);
    }
    return inside ? INSIDE : OUTSIDE;
}

static bool polygon_contains(const region *polygon, place p) {
    for (size_t i = 0; i < polygon->ring_count; i++) {
        if (side_of_ring(&polygon->rings[i], p) != (i == 0 ? INSIDE : OUTSIDE)) {
            return false;
        }
    }
    return true;
}

status place_parse(task *t, const json *node, const char *what, place *out) {
    TRY(json_only_keys(t, node, what, "lat lon"));
    TRY(json_as_double(t, json_get(node, "lat"), "lat", &out->latitude));
    TRY(json_as_double(t, json_get(node, "lon"), "lon", &out->longitude));
    if (fabs(out->latitude) > 90 || fabs(out->longitude) > 180) {
        return fail(t, STATUS_INVALID,
                    "%s: expected lat from -90 to 90 and lon from -180 to 180, got %g and %g", what,
                    out->latitude, out->longitude);
    }
    return STATUS_OK;
}

status region_parse_box(task *t, const json *node, const region **out) {
    region *box = NULL;
    TRY(TASK_NEW(t, box, 1));
    box->contains = box_contains;
    *out = box;
    TRY(json_only_keys(t, node, "geo_bounding_box", "top_left bottom_right"));
    TRY(place_parse(t, json_get(node, "top_left"), "top_left", &box->top_left));
    return place_parse(t, json_get(node, "bottom_right"), "bottom_right", &box->bottom_right);
}

status region_parse_circle(task *t, const json *node, const region **out) {
    region *circle = NULL;
    TRY(TASK_NEW(t, circle, 1));
    circle->contains = circle_contains;
    *out = circle;
    TRY(json_only_keys(t, node, "geo_radius", "center radius"));
    TRY(place_parse(t, json_get(node, "center"), "center", &circle->centre));
    return json_as_double(t, json_get(node, "radius"), "radius", &circle->radius);
}

static status parse_ring(task *t, const json *node, const char *what, ring *out) {
    TRY(json_only_keys(t, node, what, "points"));
    const json *points = json_get(node, "points");
    TRY(json_expect(t, points, "points", JSON_ARRAY));
    TRY(TASK_NEW(t, out->corners, json_count(points)));
    const json *first = NULL;
    TRY(json_children(t, points, &first));
    JSON_EACH (corner, first) {
        TRY(place_parse(t, corner, what, &out->corners[out->count++]));
    }
    if (out->count < 4 || out->corners[0].latitude != out->corners[out->count - 1].latitude ||
        out->corners[0].longitude != out->corners[out->count - 1].longitude) {
        return fail(t, STATUS_INVALID,
                    "%s: expected 4 or more points, the last equal to the first; got %zu", what,
                    out->count);
    }
    return STATUS_OK;
}

status region_parse_polygon(task *t, const json *node, const region **out) {
    TRY(json_only_keys(t, node, "geo_polygon", "exterior interiors"));
    const json *holes = json_get(node, "interiors");
    const json *first_hole = NULL;
    if (holes) {
        TRY(json_expect(t, holes, "interiors", JSON_ARRAY));
        TRY(json_children(t, holes, &first_hole));
    }
    region *polygon = NULL;
    TRY(TASK_NEW(t, polygon, 1));
    TRY(TASK_NEW(t, polygon->rings, 1 + (holes ? json_count(holes) : 0)));
    polygon->contains = polygon_contains;
    polygon->ring_count = 1;
    TRY(parse_ring(t, json_get(node, "exterior"), "exterior", polygon->rings));
    JSON_EACH (hole, first_hole) {
        TRY(parse_ring(t, hole, "interiors", &polygon->rings[polygon->ring_count++]));
    }
    *out = polygon;
    return STATUS_OK;
}
