#include "core/density/lattice.h"

/* The trapezoid rule at this spacing is off by 2 exp(-pi^2 / (4 ln 2 SPACING^2)) = 2e-8 an axis. */
static const double SPACING = 0.4375;

/* The nodes that a point touches along each axis, cut to the lattice, and their weights. */
typedef struct {
    size_t first[MOST_POSITION_AXES], count[MOST_POSITION_AXES];
    double weights[MOST_POSITION_AXES][LATTICE_MOST_TAPS];
} stencil;

static double nodes_along(size_t taps, double low, double high) {
    return ceil((high - low) / SPACING) + (double)taps + 2;
}

double lattice_node_count(size_t axes, size_t taps, const double *low, const double *high) {
    double count = 1;
    for (size_t axis = 0; axis < axes; axis++) {
        count *= nodes_along(taps, low[axis], high[axis]);
    }
    return count;
}

status lattice_create(task *t, size_t axes, size_t taps, const double *low, const double *high,
                      lattice *out) {
    *out = (lattice){.axes = axes, .taps = taps, .nodes = {1, 1, 1}};
    for (size_t axis = 0; axis < axes; axis++) {
        out->corner[axis] = low[axis] - SPACING * (double)taps / 2;
        out->nodes[MOST_POSITION_AXES - axes + axis] =
            (size_t)nodes_along(taps, low[axis], high[axis]);
    }
    return TASK_NEW(t, out->values, out->nodes[0] * out->nodes[1] * out->nodes[2]);
}

/* False if the point touches no node. */
static bool find_stencil(const lattice *l, const double *point, size_t stride, stencil *out) {
    size_t unused = MOST_POSITION_AXES - l->axes;
    for (size_t i = 0; i < unused; i++) {
        out->first[i] = 0;
        out->count[i] = 1;
        out->weights[i][0] = 1;
    }
    for (size_t i = unused; i < MOST_POSITION_AXES; i++) {
        double at = (point[(i - unused) * stride] - l->corner[i - unused]) / SPACING;
        double first = floor(at) + 1 - (double)l->taps / 2;
        double end = fmin(first + (double)l->taps, (double)l->nodes[i]);
        first = fmax(first, 0);
        if (first >= end) {
            return false;
        }
        out->first[i] = (size_t)first;
        out->count[i] = (size_t)(end - first);
        /* 2^(-2 distance^2) node after node, by ratios. */
        double unit = 2 * SPACING * SPACING;
        double weight = exp2(-unit * (first - at) * (first - at));
        double ratio = exp2(-unit * (2 * (first - at) + 1));
        for (size_t tap = 0; tap < out->count[i]; tap++) {
            out->weights[i][tap] = weight;
            weight *= ratio;
            ratio *= exp2(-2 * unit);
        }
    }
    return true;
}

static double *stencil_row(const lattice *l, const stencil *s, size_t i, size_t j) {
    return l->values + ((s->first[0] + i) * l->nodes[1] + s->first[1] + j) * l->nodes[2] +
           s->first[2];
}

/* In fours, which the compiler turns into vectors. */
static void add_scaled(double *restrict to, const double *restrict from, double scale,
                       size_t count) {
    for (; count >= 4; count -= 4, to += 4, from += 4) {
        to[0] += scale * from[0];
        to[1] += scale * from[1];
        to[2] += scale * from[2];
        to[3] += scale * from[3];
    }
    for (size_t i = 0; i < count; i++) {
        to[i] += scale * from[i];
    }
}

status lattice_spread(task *t, lattice *l, const cloud *c, double weight) {
    cloud_view view = cloud_view_of(c->shape, c->block.data);
    l->weight += weight * c->weight;
    for (size_t sample = 0; sample < c->count; sample++) {
        if (sample % 4096 == 0) {
            TRY(task_check(t));
        }
        stencil s;
        if (!find_stencil(l, view.coordinates + sample, view.stride, &s)) {
            continue;
        }
        double own = view.bias[sample] == 0 ? weight : weight * exp2(view.bias[sample]);
        for (size_t i = 0; i < s.count[0]; i++) {
            for (size_t j = 0; j < s.count[1]; j++) {
                add_scaled(stencil_row(l, &s, i, j), s.weights[2],
                           own * s.weights[0][i] * s.weights[1][j], s.count[2]);
            }
        }
    }
    return STATUS_OK;
}

double lattice_read(const lattice *l, const double *target) {
    stencil s;
    if (!find_stencil(l, target, 1, &s)) {
        return NAN;
    }
    double row[LATTICE_MOST_TAPS];
    memset(row, 0, s.count[2] * sizeof row[0]);
    for (size_t i = 0; i < s.count[0]; i++) {
        for (size_t j = 0; j < s.count[1]; j++) {
            add_scaled(row, stencil_row(l, &s, i, j), s.weights[0][i] * s.weights[1][j],
                       s.count[2]);
        }
    }
    double sum = 0;
    for (size_t k = 0; k < s.count[2]; k++) {
        sum += row[k] * s.weights[2][k];
    }
    double result = log2(sum) + (double)l->axes * log2(SPACING * sqrt(4 * M_LN2 / M_PI));
    /* Nodes beyond the taps hold under 2^(4 - 2 radius^2) of the whole weight. */
    double radius = SPACING * (double)l->taps / 2;
    return result >= log2(l->weight) + 4 - 2 * radius * radius + 22 ? result : NAN;
}
