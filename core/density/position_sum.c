#include "core/density/position_sum.h"

#include "core/base/pool.h"
#include "core/density/lattice.h"

enum { MOST_NODES = 1 << 22, STEP_TARGETS = 1024 };

typedef struct {
    const position_sum_request *request;
    size_t samples;
    double log2_heaviest;
    double *out;
} summing;

/* Some of the request's targets, by index. */
typedef struct {
    uint32_t *indexes;
    size_t count;
} target_list;

static const double *target_at(const summing *s, uint32_t index) {
    return s->request->targets + (size_t)index * s->request->axes;
}

static double add_powers(double a, double b) {
    return fmax(a, b) + log2(1 + exp2(-fabs(a - b)));
}

status position_sum_directly(task *t, const position_sum_request *request, double *out) {
    task_mark mark = task_take_mark(t);
    size_t count = request->target_count;
    double *sums = NULL;
    TRY(TASK_RESERVE(t, sums, count));
    for (size_t i = 0; i < count; i++) {
        out[i] = -INFINITY;
    }
    for (size_t source = 0; source < request->source_count; source++) {
        const position_source *from = &request->sources[source];
        TRY(cloud_sum(t, from->cloud, request->axes, request->targets, count, sums));
        for (size_t i = 0; i < count; i++) {
            double added = sums[i] + from->log2_weight;
            out[i] = source == 0 ? added : add_powers(out[i], added);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static status sum_directly(task *t, const summing *s, target_list list) {
    size_t axes = s->request->axes;
    task_mark mark = task_take_mark(t);
    double *targets = NULL;
    double *sums = NULL;
    TRY(TASK_RESERVE(t, targets, list.count * axes));
    TRY(TASK_RESERVE(t, sums, list.count));
    for (size_t i = 0; i < list.count; i++) {
        memcpy(targets + i * axes, target_at(s, list.indexes[i]), axes * sizeof *targets);
    }
    position_sum_request listed = *s->request;
    listed.targets = targets;
    listed.target_count = list.count;
    TRY(position_sum_directly(t, &listed, sums));
    for (size_t i = 0; i < list.count; i++) {
        s->out[list.indexes[i]] = sums[i];
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

typedef struct {
    const task *task;
    const summing *summing;
    target_list list;
    lattice lattice;
} reading;

static void read_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const reading *r = context;
    size_t end = task_is_over(r->task) ? 0 : min_size((index + 1) * STEP_TARGETS, r->list.count);
    for (size_t i = index * STEP_TARGETS; i < end; i++) {
        uint32_t target = r->list.indexes[i];
        r->summing->out[target] =
            r->summing->log2_heaviest + lattice_read(&r->lattice, target_at(r->summing, target));
    }
}

/* Leaves in the list the targets that the lattice could not vouch for. */
static status sum_on_lattice(task *t, const summing *s, target_list *list, size_t taps,
                             const double *low, const double *high) {
    task_mark mark = task_take_mark(t);
    reading r = {.task = t, .summing = s, .list = *list};
    TRY(lattice_create(t, s->request->axes, taps, low, high, &r.lattice));
    for (size_t source = 0; source < s->request->source_count; source++) {
        const position_source *from = &s->request->sources[source];
        TRY(lattice_spread(t, &r.lattice, from->cloud, exp2(from->log2_weight - s->log2_heaviest)));
    }
    parallel_for(t, divide_up(list->count, STEP_TARGETS), read_step, &r);
    task_rewind(t, mark);
    TRY(task_check(t));
    list->count = 0;
    for (size_t i = 0; i < r.list.count; i++) {
        list->indexes[list->count] = list->indexes[i];
        list->count += isnan(s->out[list->indexes[i]]) != 0;
    }
    return STATUS_OK;
}

/* Returns the widest axis. */
static size_t find_extent(const summing *s, target_list list, double *low, double *high) {
    size_t widest = 0;
    for (size_t axis = 0; axis < s->request->axes; axis++) {
        low[axis] = high[axis] = target_at(s, list.indexes[0])[axis];
        for (size_t i = 1; i < list.count; i++) {
            double value = target_at(s, list.indexes[i])[axis];
            low[axis] = value < low[axis] ? value : low[axis];
            high[axis] = value > high[axis] ? value : high[axis];
        }
        widest = high[axis] - low[axis] > high[widest] - low[widest] ? axis : widest;
    }
    return widest;
}

/* Returns how many targets lie below `middle`, having moved them to the front. */
static size_t split_targets(const summing *s, target_list list, size_t axis, double middle) {
    size_t lower = 0;
    for (size_t i = 0; i < list.count; i++) {
        uint32_t index = list.indexes[i];
        if (target_at(s, index)[axis] < middle) {
            list.indexes[i] = list.indexes[lower];
            list.indexes[lower++] = index;
        }
    }
    return lower;
}

/* Rough counts of cycles. */
static bool lattice_pays(const summing *s, size_t targets, size_t taps, double nodes) {
    double axes = (double)s->request->axes;
    double for_a_point = 8 * (double)taps * axes + pow((double)taps, axes) / 2;
    return (double)(s->samples + targets) * for_a_point + nodes <
           (double)s->samples * (double)targets * axes / 3;
}

static status settle(task *t, const summing *s, target_list list, size_t taps) {
    if (list.count == 0) {
        return STATUS_OK;
    }
    double low[MOST_POSITION_AXES] = {0};
    double high[MOST_POSITION_AXES] = {0};
    size_t axis = find_extent(s, list, low, high);
    double nodes = lattice_node_count(s->request->axes, taps, low, high);
    if (taps > LATTICE_MOST_TAPS || !lattice_pays(s, list.count, taps, fmin(nodes, MOST_NODES))) {
        return sum_directly(t, s, list);
    }
    if (nodes <= MOST_NODES) {
        TRY(sum_on_lattice(t, s, &list, taps, low, high));
        return settle(t, s, list, 2 * taps);
    }
    size_t lower = split_targets(s, list, axis, (low[axis] + high[axis]) / 2);
    TRY(settle(t, s, (target_list){list.indexes, lower}, taps));
    return settle(t, s, (target_list){list.indexes + lower, list.count - lower}, taps);
}

status position_sum(task *t, const position_sum_request *request, double *out) {
    summing s = {.request = request, .log2_heaviest = -INFINITY};
    s.out = out;
    for (size_t source = 0; source < request->source_count; source++) {
        s.samples += request->sources[source].cloud->count;
        s.log2_heaviest = fmax(s.log2_heaviest, request->sources[source].log2_weight);
    }
    task_mark mark = task_take_mark(t);
    target_list all = {.count = request->target_count};
    TRY(TASK_RESERVE(t, all.indexes, all.count));
    for (size_t i = 0; i < all.count; i++) {
        all.indexes[i] = (uint32_t)i;
    }
    TRY(settle(t, &s, all, LATTICE_LEAST_TAPS));
    task_rewind(t, mark);
    return STATUS_OK;
}
