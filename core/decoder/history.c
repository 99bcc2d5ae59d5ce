#include "core/decoder/history.h"

#include "core/base/memory.h"

static void free_arrays(array_memory *arrays, size_t count) {
    for (size_t i = 0; i < count; i++) {
        memory_free(arrays[i].cells);
    }
}

void history_free(history *h) {
    free_arrays(h->arrays, RECORDING_ARRAYS);
    for (size_t e = 0; e < h->kept.electrode_count; e++) {
        free_arrays(h->electrode_arrays[e], ELECTRODE_ARRAYS);
    }
    memory_free(h->electrode_arrays);
    memory_free(h->kept.electrodes);
}

/* One array of the history, and what it is to become. */
typedef struct {
    history *history;
    array_memory *memory;
    matrix *kept, *whole;
} growth;

/* Rows that were pushed out lie before the kept ones, and are left behind by a move. */
static status make_room(task *t, const growth *g, size_t more_cells) {
    size_t kept_cells = g->kept->rows * g->kept->columns;
    size_t start = g->kept->rows > 0 ? (size_t)((double *)g->kept->data - g->memory->cells) : 0;
    size_t needed = kept_cells + more_cells;
    if (start + needed <= g->memory->capacity) {
        g->kept->data = g->memory->cells + start;
        return STATUS_OK;
    }
    size_t capacity = needed + needed / 8;
    double *cells = memory_allocate(capacity, sizeof *cells);
    if (!cells) {
        return fail_memory(t);
    }
    if (kept_cells > 0) {
        memcpy(cells, g->kept->data, kept_cells * sizeof *cells);
    }
    memory_free(g->memory->cells);
    g->history->bytes += (capacity - g->memory->capacity) * sizeof *cells;
    *g->memory = (array_memory){cells, capacity};
    g->kept->data = cells;
    return STATUS_OK;
}

/* Adds rows after the kept ones, and shows the newest `most` of them all. */
static status add_rows(task *t, const growth *g, const matrix *more, size_t most) {
    size_t added = min_size(more->rows, most);
    size_t columns = more->columns;
    if (added * columns == 0) {
        *g->whole = *g->kept;
        g->whole->columns = g->kept->columns > 0 ? g->kept->columns : columns;
        return STATUS_OK;
    }
    TRY(make_room(t, g, added * columns));
    double *cells = g->kept->data;
    size_t total = g->kept->rows + added;
    size_t rows = min_size(total, most);
    memcpy(cells + g->kept->rows * columns, matrix_row(more, more->rows - added),
           added * columns * sizeof *cells);
    *g->whole = (matrix){NUMBERS_DOUBLE, rows, columns, cells + (total - rows) * columns};
    return STATUS_OK;
}

/* Takes what the first input gives, which later ones can only repeat. */
static status add_setting(task *t, const growth *g, const matrix *more) {
    return add_rows(t, g, g->kept->rows == 0 ? more : &(matrix){0}, SIZE_MAX);
}

static status make_ones(task *t, size_t count, matrix *out) {
    double *ones = NULL;
    TRY(TASK_RESERVE(t, ones, count));
    for (size_t i = 0; i < count; i++) {
        ones[i] = 1;
    }
    *out = (matrix){NUMBERS_DOUBLE, count, 1, ones};
    return STATUS_OK;
}

/* Once some rows have weights, the others weigh 1. */
static status add_weights(task *t, const growth *g, const matrix *more, size_t kept_rows,
                          size_t more_rows, size_t most) {
    matrix ones;
    if (more->rows > 0 && g->kept->rows < kept_rows) {
        TRY(make_ones(t, kept_rows, &ones));
        TRY(add_rows(t, g, &ones, most));
        *g->kept = *g->whole;
    }
    if (g->kept->rows > 0 && more->rows < more_rows) {
        TRY(make_ones(t, more_rows, &ones));
        more = &ones;
    }
    return add_rows(t, g, more, most);
}

/* The growth of a named array, given `h`, `memory`, `kept` and `whole` for all of them. */
#define GROWTH(array)                                                                              \
    (&(growth){h, memory + (&kept->array - kept->arrays), &kept->array, &whole->array})

static status extend_electrode(task *t, history *h, size_t e, const electrode_recording *more,
                               size_t most, electrode_recording *whole) {
    array_memory *memory = h->electrode_arrays[e];
    electrode_recording *kept = &h->kept.electrodes[e];
    TRY(add_setting(t, GROWTH(mark_std), &more->mark_std));
    TRY(add_rows(t, GROWTH(mean_rate), &more->mean_rate, 1));
    TRY(add_rows(t, GROWTH(marks), &more->marks, most));
    TRY(add_rows(t, GROWTH(spike_times), &more->spike_times, most));
    TRY(add_rows(t, GROWTH(positions), &more->positions, most));
    if (whole->marks.columns == 0) {
        whole->mark_std.rows = 0; /* a sorted unit has no use for one */
    }
    return add_weights(t, GROWTH(weights), &more->weights, kept->positions.rows,
                       more->positions.rows, most);
}

static status add_electrodes(task *t, history *h, size_t count) {
    h->kept.electrodes = memory_allocate_zeroed(count, sizeof *h->kept.electrodes);
    h->electrode_arrays = memory_allocate_zeroed(count, sizeof *h->electrode_arrays);
    if (!h->kept.electrodes || !h->electrode_arrays) {
        return fail_memory(t);
    }
    h->kept.electrode_count = count;
    return STATUS_OK;
}

status history_extend(task *t, history *h, const recording *more, recording *whole) {
    array_memory *memory = h->arrays;
    recording *kept = &h->kept;
    TRY(history_kept(h) ? STATUS_OK : add_electrodes(t, h, more->electrode_count));
    TRY(add_setting(t, GROWTH(bin_centers), &more->bin_centers));
    TRY(add_setting(t, GROWTH(position_std), &more->position_std));
    TRY(add_setting(t, GROWTH(max_jump), &more->max_jump));
    TRY(add_setting(t, GROWTH(max_spikes), &more->max_spikes));
    TRY(add_rows(t, GROWTH(position), &more->position, SIZE_MAX));
    TRY(add_rows(t, GROWTH(position_time), &more->position_time, SIZE_MAX));
    TRY(add_weights(t, GROWTH(weights), &more->weights, kept->position.rows, more->position.rows,
                    SIZE_MAX));
    size_t most = (size_t)fmin(number_or(&whole->max_spikes, INFINITY), 0x1p60);
    whole->electrode_count = kept->electrode_count;
    TRY(TASK_RESERVE(t, whole->electrodes, whole->electrode_count));
    for (size_t e = 0; e < whole->electrode_count; e++) {
        electrode_recording none = {0};
        TRY(extend_electrode(t, h, e, more->electrode_count > 0 ? &more->electrodes[e] : &none,
                             most, &whole->electrodes[e]));
    }
    return STATUS_OK;
}

void history_commit(history *h, const recording *whole) {
    memcpy(h->kept.arrays, whole->arrays, sizeof whole->arrays);
    memcpy(h->kept.electrodes, whole->electrodes,
           whole->electrode_count * sizeof *whole->electrodes);
}
