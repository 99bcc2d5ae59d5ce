#include "core/decoder/movement.h"

enum { MOST_AXIS_NODES = 1024 };

/* Panels share their weights if their bins lie alike, to this many standard deviations. */
static const double ALIKE_DEVIATIONS = 1e-10;

/* A weight is exp(-sharpness * squared distance). */
typedef struct {
    const double *centers;
    size_t bins, axes;
    double sharpness;
    double reach; /* squared */
} walk;

typedef struct {
    double low[MOST_POSITION_AXES], high[MOST_POSITION_AXES];
} box;

static size_t panel_end(size_t first, size_t bins) {
    return min_size(first + PANEL_BINS, bins);
}

static box box_of(const walk *w, size_t first, size_t end) {
    box b = {0};
    for (size_t axis = 0; axis < w->axes; axis++) {
        b.low[axis] = b.high[axis] = w->centers[first * w->axes + axis];
        for (size_t bin = first + 1; bin < end; bin++) {
            double value = w->centers[bin * w->axes + axis];
            b.low[axis] = value < b.low[axis] ? value : b.low[axis];
            b.high[axis] = value > b.high[axis] ? value : b.high[axis];
        }
    }
    return b;
}

static double squared_gap(const walk *w, const box *b, const double *low, const double *high) {
    double square = 0;
    for (size_t axis = 0; axis < w->axes; axis++) {
        double gap = low[axis] > b->high[axis]   ? low[axis] - b->high[axis]
                     : high[axis] < b->low[axis] ? b->low[axis] - high[axis]
                                                 : 0;
        square += gap * gap;
    }
    return square;
}

/* Lists the bins within reach of a panel's box. */
static size_t list_near(const walk *w, const box *boxes, size_t target, uint32_t *out) {
    size_t count = 0;
    for (size_t first = 0; first < w->bins; first += PANEL_BINS) {
        const box *other = &boxes[first / PANEL_BINS];
        if (squared_gap(w, &boxes[target], other->low, other->high) > w->reach) {
            continue;
        }
        for (size_t bin = first; bin < panel_end(first, w->bins); bin++) {
            const double *center = w->centers + bin * w->axes;
            out[count] = (uint32_t)bin;
            count += squared_gap(w, &boxes[target], center, center) <= w->reach;
        }
    }
    return count;
}

/* Whether two bins lie alike, each as seen from its own origin. */
static bool lie_alike(const walk *w, size_t a, size_t a_origin, size_t b, size_t b_origin) {
    bool alike = true;
    for (size_t axis = 0; axis < w->axes; axis++) {
        const double *along = w->centers + axis;
        double gap = (along[a * w->axes] - along[a_origin * w->axes]) -
                     (along[b * w->axes] - along[b_origin * w->axes]);
        alike &= gap * gap * w->sharpness <= ALIKE_DEVIATIONS * ALIKE_DEVIATIONS;
    }
    return alike;
}

/* On an even track nearly all panels do, and then the weights stay in the first cache. */
static bool can_share(const walk *w, const panel *panels, size_t a, size_t b) {
    size_t a_first = a * PANEL_BINS;
    size_t b_first = b * PANEL_BINS;
    bool alike = a < b && panels[a].count == panels[b].count && b_first + PANEL_BINS <= w->bins;
    for (size_t i = 0; alike && i < PANEL_BINS; i++) {
        alike = lie_alike(w, a_first + i, a_first, b_first + i, b_first);
    }
    for (size_t i = 0; alike && i < panels[a].count; i++) {
        alike = lie_alike(w, panels[a].inputs[i], a_first, panels[b].inputs[i], b_first);
    }
    return alike;
}

static double walk_weight(const walk *w, double square) {
    return square <= w->reach ? exp(-square * w->sharpness) : 0;
}

static status weigh_walk_panel(task *t, const walk *w, size_t first, panel *p) {
    double *weights = NULL;
    TRY(TASK_NEW(t, weights, p->count * PANEL_BINS));
    for (size_t i = 0; i < p->count; i++) {
        const double *from = w->centers + p->inputs[i] * w->axes;
        for (size_t bin = first; bin < panel_end(first, w->bins); bin++) {
            double square = 0;
            for (size_t axis = 0; axis < w->axes; axis++) {
                double gap = w->centers[bin * w->axes + axis] - from[axis];
                square += gap * gap;
            }
            weights[i * PANEL_BINS + bin - first] = walk_weight(w, square);
        }
    }
    p->weights = weights;
    return task_check(t);
}

static status set_inputs(task *t, const uint32_t *inputs, size_t count, panel *p) {
    uint32_t *own = NULL;
    TRY(TASK_RESERVE(t, own, count));
    *p = (panel){count, .inputs = memcpy(own, inputs, count * sizeof *own)};
    return STATUS_OK;
}

static status make_walk_panels(task *t, const walk *w, movement *m) {
    size_t count = m->padded / PANEL_BINS;
    panel *panels = NULL;
    box *boxes = NULL;
    uint32_t *near = NULL;
    TRY(TASK_RESERVE(t, panels, count));
    TRY(TASK_RESERVE(t, boxes, count));
    TRY(TASK_RESERVE(t, near, w->bins));
    for (size_t i = 0; i < count; i++) {
        boxes[i] = box_of(w, i * PANEL_BINS, panel_end(i * PANEL_BINS, w->bins));
    }
    for (size_t i = 0, weighed = 0; i < count; i++) {
        TRY(set_inputs(t, near, list_near(w, boxes, i, near), &panels[i]));
        if (can_share(w, panels, weighed, i)) {
            panels[i].weights = panels[weighed].weights;
        } else {
            TRY(weigh_walk_panel(t, w, i * PANEL_BINS, &panels[i]));
            weighed = i;
        }
    }
    m->forward = m->backward = panels;
    return STATUS_OK;
}

/* The distinct coordinates along one axis, rising. */
typedef struct {
    size_t axis, count;
    double values[MOST_AXIS_NODES];
} node_list;

static size_t find_node(const node_list *nodes, double value) {
    size_t low = 0;
    for (size_t end = nodes->count; low < end;) {
        size_t middle = (low + end) / 2;
        low = nodes->values[middle] < value ? middle + 1 : low;
        end = nodes->values[middle] < value ? end : middle;
    }
    return low;
}

/* False if there are too many. */
static bool list_nodes(const walk *w, size_t axis, node_list *out) {
    out->axis = axis;
    out->count = 0;
    for (size_t bin = 0; bin < w->bins; bin++) {
        double value = w->centers[bin * w->axes + axis];
        size_t at = find_node(out, value);
        if (at < out->count && out->values[at] == value) {
            continue;
        }
        if (out->count == MOST_AXIS_NODES) {
            return false;
        }
        memmove(out->values + at + 1, out->values + at, (out->count++ - at) * sizeof value);
        out->values[at] = value;
    }
    return true;
}

/* Adds the mean length of the ranges to `work`. */
static status find_reach(task *t, const walk *w, const node_list *nodes, grid_axis *out,
                         double *work) {
    size_t groups = divide_up(nodes->count, GROUP_NODES);
    uint32_t(*reach)[2] = NULL;
    TRY(TASK_RESERVE(t, reach, groups));
    for (size_t group = 0; group < groups; group++) {
        size_t first = group * GROUP_NODES;
        size_t last = min_size(first + GROUP_NODES, nodes->count) - 1;
        double highest = nextafter(nodes->values[last] + sqrt(w->reach), INFINITY);
        reach[group][0] = (uint32_t)find_node(nodes, nodes->values[first] - sqrt(w->reach));
        reach[group][1] = (uint32_t)find_node(nodes, highest);
        *work += (double)(reach[group][1] - reach[group][0]) / (double)groups;
    }
    *out = (grid_axis){.nodes = groups * GROUP_NODES, .reach = reach};
    return STATUS_OK;
}

static status weigh_axis(task *t, const walk *w, const node_list *nodes, grid_axis *axis) {
    double *kernel = NULL;
    TRY(TASK_NEW(t, kernel, axis->nodes * axis->nodes));
    for (size_t i = 0; i < nodes->count; i++) {
        for (size_t j = 0; j <= i; j++) {
            double gap = nodes->values[i] - nodes->values[j];
            kernel[i * axis->nodes + j] = kernel[j * axis->nodes + i] = walk_weight(w, gap * gap);
        }
    }
    axis->kernel = kernel;
    return STATUS_OK;
}

/* Makes none if two bins have one centre. */
static status list_runs(task *t, const walk *w, const node_list *nodes, movement *m) {
    bin_run *runs = NULL;
    bool *is_taken = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, runs, w->bins));
    TRY(TASK_NEW(t, is_taken, m->cell_count));
    for (size_t bin = 0; bin < w->bins; bin++) {
        size_t cell = 0;
        for (size_t i = 0; i < m->axis_count; i++) {
            double value = w->centers[bin * w->axes + nodes[i].axis];
            cell = cell * m->axes[i].nodes + find_node(&nodes[i], value);
        }
        if (is_taken[cell]) {
            return STATUS_OK;
        }
        is_taken[cell] = true;
        if (count == 0 || runs[count - 1].cell + runs[count - 1].count != cell) {
            runs[count++] = (bin_run){bin, cell, 0};
        }
        runs[count - 1].count++;
    }
    m->runs = runs;
    m->run_count = count;
    return STATUS_OK;
}

status movement_make_scratch(task *t, movement *m) {
    for (size_t i = 0; m->runs && i <= m->axis_count; i++) {
        TRY(TASK_NEW(t, m->grids[i], m->cell_count));
    }
    return STATUS_OK;
}

static status make_grid(task *t, const walk *w, const node_list *nodes, movement *m) {
    for (size_t i = 0, outer = 1; i < m->axis_count; outer *= m->axes[i++].nodes) {
        grid_axis *axis = &m->axes[i];
        axis->outer = outer;
        axis->inner = m->cell_count / outer / axis->nodes;
        TRY(weigh_axis(t, w, &nodes[i], axis));
    }
    TRY(list_runs(t, w, nodes, m));
    return movement_make_scratch(t, m);
}

/* Leaves `runs` NULL unless the bins fill enough of a grid of two or three axes. */
static status try_grid(task *t, const walk *w, movement *m) {
    node_list *nodes = NULL;
    TRY(TASK_RESERVE(t, nodes, w->axes));
    double work = 0;
    m->cell_count = 1;
    for (size_t axis = 0; axis < w->axes; axis++) {
        node_list *along = &nodes[m->axis_count];
        if (!list_nodes(w, axis, along)) {
            return STATUS_OK;
        }
        if (along->count > 1) {
            TRY(find_reach(t, w, along, &m->axes[m->axis_count], &work));
            m->cell_count *= m->axes[m->axis_count++].nodes;
        }
    }
    bool pays = work * (double)m->cell_count < (double)w->bins * (double)w->bins &&
                m->cell_count < 32 * w->bins;
    return m->axis_count > 1 && pays ? make_grid(t, w, nodes, m) : STATUS_OK;
}

static void start_movement(const task *t, size_t bins, movement *out) {
    *out = (movement){posterior_loops_for(t->runtime->isa), bins,
                      .padded = round_up(bins, PANEL_BINS)};
}

static status sum_rows(task *t, movement *m) {
    double *ones = NULL;
    double *sums = NULL;
    TRY(TASK_NEW(t, ones, m->padded));
    TRY(TASK_NEW(t, sums, m->padded));
    for (size_t bin = 0; bin < m->bins; bin++) {
        ones[bin] = 1;
    }
    movement_backward(m, ones, sums);
    m->row_sums = sums;
    return STATUS_OK;
}

status movement_of_walk(task *t, const matrix *centers, double variance, double least,
                        movement *out) {
    walk w = {centers->data, centers->rows, centers->columns, 0.5 / variance,
              -2 * variance * log(least)};
    start_movement(t, w.bins, out);
    TRY(w.axes > 1 ? try_grid(t, &w, out) : STATUS_OK);
    TRY(out->runs ? STATUS_OK : make_walk_panels(t, &w, out));
    return sum_rows(t, out);
}

/* A square matrix, or its transpose. */
typedef struct {
    const double *cells;
    size_t bins, input_stride, output_stride;
} strided;

static status make_matrix_panel(task *t, strided m, size_t first, double least, uint32_t *inputs,
                                panel *out) {
    size_t width = panel_end(first, m.bins) - first;
    const double *corner = m.cells + first * m.output_stride;
    size_t count = 0;
    for (size_t input = 0; input < m.bins; input++) {
        bool matters = false;
        for (size_t i = 0; i < width; i++) {
            matters |= corner[input * m.input_stride + i * m.output_stride] >= least;
        }
        inputs[count] = (uint32_t)input;
        count += matters;
    }
    double *weights = NULL;
    TRY(set_inputs(t, inputs, count, out));
    TRY(TASK_NEW(t, weights, count * PANEL_BINS));
    out->weights = weights;
    for (size_t k = 0; k < count; k++) {
        for (size_t i = 0; i < width; i++) {
            double weight = corner[inputs[k] * m.input_stride + i * m.output_stride];
            weights[k * PANEL_BINS + i] = weight >= least ? weight : 0;
        }
    }
    return task_check(t);
}

status movement_of_matrix(task *t, const matrix *weights, double least, movement *out) {
    size_t bins = weights->rows;
    start_movement(t, bins, out);
    size_t count = out->padded / PANEL_BINS;
    panel *panels = NULL;
    uint32_t *inputs = NULL;
    TRY(TASK_RESERVE(t, panels, 2 * count));
    TRY(TASK_RESERVE(t, inputs, bins));
    for (size_t i = 0; i < count; i++) {
        TRY(make_matrix_panel(t, (strided){weights->data, bins, bins, 1}, i * PANEL_BINS, least,
                              inputs, &panels[i]));
        TRY(make_matrix_panel(t, (strided){weights->data, bins, 1, bins}, i * PANEL_BINS, least,
                              inputs, &panels[count + i]));
    }
    out->forward = panels;
    out->backward = panels + count;
    return sum_rows(t, out);
}

static void multiply_grid(const movement *m, const double *in, double added, double *out) {
    for (const bin_run *run = m->runs; run < m->runs + m->run_count; run++) {
        memcpy(m->grids[0] + run->cell, in + run->bin, run->count * sizeof *in);
    }
    for (size_t i = 0; i < m->axis_count; i++) {
        m->loops->multiply_axis(&m->axes[i], m->grids[i], i + 1 == m->axis_count ? added : 0,
                                m->grids[i + 1]);
    }
    for (const bin_run *run = m->runs; run < m->runs + m->run_count; run++) {
        memcpy(out + run->bin, m->grids[m->axis_count] + run->cell, run->count * sizeof *out);
    }
    memset(out + m->bins, 0, (m->padded - m->bins) * sizeof *out);
}

static void multiply(const movement *m, const panel *panels, const double *in, double added,
                     double *out) {
    if (m->runs) {
        multiply_grid(m, in, added, out);
    } else {
        m->loops->multiply_panels(panels, m->padded / PANEL_BINS, in, added, out);
    }
}

void movement_forward(const movement *m, const double *in, double added, double *out) {
    multiply(m, m->forward, in, added, out);
}

void movement_backward(const movement *m, const double *in, double *out) {
    multiply(m, m->backward, in, 0, out);
}
