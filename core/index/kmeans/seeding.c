/* Drawing one centroid for each pass over the rows would be bound by memory. So a round draws many
 * from distances that are out of date, and accepts each with the ratio of its true distance to the
 * old one, which gives exactly k-means++'s distribution. One tiled pass then catches up. */
#include "core/index/kmeans/seeding.h"

#include "core/compute/operations/lloyd.h"

typedef struct {
    const row_batch *batch;
    size_t rows;
    centroid_set *set;
    size_t *measured;         /* by part: how many centroids `distances` takes in */
    float *distances;         /* parts x rows */
    nearest_centroids newest; /* among those that it does not */
    double *running;          /* totals of one part's distances */
} seeding;

static const float *piece_of(const seeding *s, size_t row, size_t part) {
    return row_batch_read(s->batch, row) + part * s->set->size;
}

static status catch_up(task *t, const seeding *s) {
    TRY(measure_nearest_centroids(t, s->set, s->measured, s->batch, s->rows, s->newest));
    for (size_t part = 0; part < s->set->parts; part++) {
        size_t end = s->set->counts[part] > s->measured[part] ? (part + 1) * s->rows : 0;
        for (size_t place = part * s->rows; place < end; place++) {
            float distance = s->newest.distances[place];
            s->distances[place] = distance < s->distances[place] ? distance : s->distances[place];
        }
        s->measured[part] = s->set->counts[part];
    }
    return STATUS_OK;
}

static size_t draw_row(const seeding *s, random_source *random) {
    double drawn = random_uniform(random) * s->running[s->rows - 1];
    size_t row = 0;
    for (size_t left = s->rows; left > 1; left -= left / 2) {
        row += s->running[row + left / 2 - 1] <= drawn ? left / 2 : 0;
    }
    return row;
}

static void add_centroid(const seeding *s, size_t row, size_t part) {
    memcpy(centroid_at(s->set, part, s->set->counts[part]++), piece_of(s, row, part),
           s->set->size * sizeof(float));
    s->distances[part * s->rows + row] = 0;
}

static bool is_accepted(const seeding *s, size_t row, size_t part, double least) {
    for (size_t index = s->measured[part]; index < s->set->counts[part]; index++) {
        if (squared_distance(piece_of(s, row, part), centroid_at(s->set, part, index),
                             s->set->size) <= least) {
            return false;
        }
    }
    return true;
}

/* At most doubles the part's centroids, so that the old distances are still a fair guide. */
static bool draw_round(const seeding *s, size_t part, random_source *random) {
    const float *distances = s->distances + part * s->rows;
    double total = 0;
    for (size_t row = 0; row < s->rows; row++) {
        s->running[row] = total += distances[row];
    }
    size_t before = s->set->counts[part];
    size_t draws = total > 0 ? min_size(before, 256) : 0;
    for (; draws > 0 && s->set->counts[part] < s->set->room; draws--) {
        size_t row = draw_row(s, random);
        if (distances[row] > 0 &&
            is_accepted(s, row, part, random_uniform(random) * distances[row])) {
            add_centroid(s, row, part);
        }
    }
    return s->set->counts[part] > before && s->set->counts[part] < s->set->room;
}

status seed_centroids(task *t, const row_batch *batch, size_t rows, random_source *random,
                      centroid_set *set) {
    task_mark mark = task_take_mark(t);
    seeding s = {.batch = batch, .rows = rows, .set = set};
    TRY(TASK_NEW(t, s.measured, set->parts));
    TRY(TASK_RESERVE(t, s.distances, set->parts * rows));
    TRY(TASK_RESERVE(t, s.newest.labels, set->parts * rows));
    TRY(TASK_RESERVE(t, s.newest.distances, set->parts * rows));
    TRY(TASK_RESERVE(t, s.running, rows));
    for (size_t place = 0; place < set->parts * rows; place++) {
        s.distances[place] = INFINITY;
    }
    for (size_t part = 0; part < set->parts; part++) {
        if (set->counts[part] == 0) {
            add_centroid(&s, random_below(random, rows), part);
        }
    }
    for (bool wants_more = true; wants_more;) {
        TRY(catch_up(t, &s));
        wants_more = false;
        for (size_t part = 0; part < set->parts; part++) {
            wants_more |= draw_round(&s, part, random);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
