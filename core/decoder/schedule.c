#include "core/decoder/schedule.h"

#include <stdlib.h>

#include "core/density/select.h"

/* Rates are per position sample, so other time bins need a factor that only the user can confirm.
 */
static status check_rate_scale(task *t, const decoder *d, const decoding_request *request) {
    if (request->has_rate_scale || d->sample_interval == 0) {
        return STATUS_OK;
    }
    double step = 0;
    TRY(median_step(t, request->time_bin_edges.data, request->time_bin_edges.rows, &step));
    if (fabs(step - d->sample_interval) <= 0.1 * d->sample_interval) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID,
                "time_bin_edges: the median time bin is %.6g, but rates are per position sample, "
                "and those are %.6g apart; send \"rate_scale\": %.6g",
                step, d->sample_interval, step / d->sample_interval);
}

static bool is_in_a_row(const decoding_request *request, double time) {
    const double *edges = request->time_bin_edges.data;
    double last = edges[request->time_bin_edges.rows - 1];
    return time >= edges[0] && (request->half_open ? time < last : time <= last);
}

static int compare_u64(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static status schedule_electrode(task *t, const decoding_request *request, const frame *marks,
                                 const decoding_spikes *spikes, scheduled_spikes *out) {
    size_t count = marks->axes > 0 ? spikes->marks.rows : spikes->spike_times.rows;
    TRY(marks_check(t, &spikes->marks, count, marks->axes));
    TRY(shape_check(t, &spikes->spike_times, "spike_times", count, 1));
    TRY(frame_check(t, marks, &spikes->marks, "marks"));
    const double *times = spikes->spike_times.data;
    uint64_t *keys = NULL; /* the row, then the spike */
    TRY(TASK_RESERVE(t, keys, count));
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        if (is_in_a_row(request, times[i])) {
            uint64_t key =
                (uint64_t)times_find_interval(&request->time_bin_edges, times[i]) << 32 | i;
            is_sorted &= out->count == 0 || key > keys[out->count - 1];
            keys[out->count++] = key;
        }
    }
    if (!is_sorted) {
        qsort(keys, out->count, sizeof *keys, compare_u64);
    }
    TRY(TASK_RESERVE(t, out->rows, out->count));
    TRY(TASK_RESERVE(t, out->indexes, out->count));
    TRY(TASK_RESERVE(t, out->marks, out->count * marks->axes));
    for (size_t i = 0; i < out->count; i++) {
        uint32_t spike = (uint32_t)keys[i];
        out->rows[i] = (uint32_t)(keys[i] >> 32);
        out->indexes[i] = spike;
        if (marks->axes > 0) {
            frame_place(marks, matrix_row(&spikes->marks, spike), out->marks + i * marks->axes);
        }
    }
    return STATUS_OK;
}

static status order_spikes(task *t, size_t electrode_count, schedule *s) {
    size_t total = 0;
    for (size_t e = 0; e < electrode_count; e++) {
        for (size_t i = 0; i < s->electrodes[e].count; i++) {
            s->spike_counts[s->electrodes[e].rows[i]]++;
        }
        total += s->electrodes[e].count;
    }
    TRY(TASK_RESERVE(t, s->order, total));
    task_mark mark = task_take_mark(t);
    size_t *next = NULL;
    TRY(TASK_NEW(t, next, s->rows));
    for (size_t row = 1; row < s->rows; row++) {
        next[row] = next[row - 1] + s->spike_counts[row - 1];
    }
    for (size_t e = 0; e < electrode_count; e++) {
        for (size_t i = 0; i < s->electrodes[e].count; i++) {
            s->order[next[s->electrodes[e].rows[i]]++] = (uint32_t)e;
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status schedule_make(task *t, const decoder *d, const decoding_request *request, schedule *out) {
    size_t edges = request->time_bin_edges.rows;
    if (edges < 2) {
        return fail(t, STATUS_INVALID, "time_bin_edges: expected 2 or more times, received %zu",
                    edges);
    }
    TRY(times_check(t, &request->time_bin_edges, "time_bin_edges", false));
    if (request->electrode_count != d->electrode_count) {
        return fail(t, STATUS_INVALID, "electrodes: expected %zu, as in the decoder, received %zu",
                    d->electrode_count, request->electrode_count);
    }
    TRY(check_rate_scale(t, d, request));
    out->rows = request->half_open ? edges - 1 : edges;
    TRY(TASK_NEW(t, out->spike_counts, out->rows));
    TRY(TASK_NEW(t, out->electrodes, d->electrode_count));
    for (size_t e = 0; e < d->electrode_count; e++) {
        status result = schedule_electrode(t, request, &d->electrodes[e].marks,
                                           &request->electrodes[e], &out->electrodes[e]);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", e);
        }
    }
    return order_spikes(t, d->electrode_count, out);
}
