/* Rows are sums of intensities. Each electrode computes those of its next spikes a window at a
 * time, so that kernels get large batches however few rows are asked for. */
#include "core/decoder/likelihood.h"

#include "core/base/clock.h"
#include "core/base/pool.h"

enum { WINDOWS_BYTES = 64 << 20, MOST_WINDOW_SPIKES = 4096, ROWS_BETWEEN_CHECKS = 4096 };
/* So few spikes that no electrode's are worth sharing among threads, as in a closed loop. */
enum { SHORT_REQUEST_SPIKES = 256 };

typedef struct {
    float *values;
    size_t first, end; /* the spikes that it holds */
    size_t next, stop;
} window;

typedef struct likelihood_state {
    const decoder *decoder;
    intensity_options options;
    schedule schedule;
    window *windows;
    size_t window_spikes;
    size_t next_row, next_spike;
    /* A row without spikes, and one being summed. */
    double *empty_row, *sums;
    float *empty_floats;
    uint32_t empty_best;
} likelihood_state;

/* The first of the highest. Four maxima run side by side, since one would wait on itself. */
static uint32_t highest_bin(const double *row, size_t bins) {
    double highest[4] = {row[0], row[0], row[0], row[bins - 1]};
    size_t bin = 0;
    for (; bin + 4 <= bins; bin += 4) {
        highest[0] = row[bin] > highest[0] ? row[bin] : highest[0];
        highest[1] = row[bin + 1] > highest[1] ? row[bin + 1] : highest[1];
        highest[2] = row[bin + 2] > highest[2] ? row[bin + 2] : highest[2];
        highest[3] = row[bin + 3] > highest[3] ? row[bin + 3] : highest[3];
    }
    double top = fmax(fmax(highest[0], highest[1]), fmax(highest[2], highest[3]));
    for (; bin < bins; bin++) {
        top = fmax(top, row[bin]);
    }
    uint32_t best = 0;
    while (row[best] < top) {
        best++;
    }
    return best;
}

static void narrow_row(const double *row, size_t bins, float *out) {
    for (size_t bin = 0; bin < bins; bin++) {
        out[bin] = (float)row[bin];
    }
}

static status make_windows(task *t, likelihood_state *s) {
    const decoder *d = s->decoder;
    size_t spike_bytes = d->bins.count * sizeof(float);
    s->window_spikes =
        min_size(divide_up(WINDOWS_BYTES, d->electrode_count * spike_bytes), MOST_WINDOW_SPIKES);
    TRY(TASK_NEW(t, s->windows, d->electrode_count));
    for (size_t e = 0; e < d->electrode_count; e++) {
        size_t spikes = min_size(s->window_spikes, s->schedule.electrodes[e].count);
        TRY(TASK_RESERVE(t, s->windows[e].values, spikes * d->bins.count));
    }
    return STATUS_OK;
}

static status advance_window(task *t, const likelihood_state *s, size_t e) {
    const scheduled_spikes *spikes = &s->schedule.electrodes[e];
    const electrode *source = &s->decoder->electrodes[e];
    window *w = &s->windows[e];
    w->first = w->next;
    w->end = min_size(w->first + s->window_spikes, w->first < w->stop ? w->stop : spikes->count);
    return intensity_compute(t, &(intensity_request){s->decoder, source, s->options,
                                                     spikes->marks + w->first * source->marks.axes,
                                                     w->end - w->first, w->values});
}

static status open_window(task *t, void *context, size_t e) {
    const likelihood_state *s = context;
    return s->schedule.electrodes[e].count > 0 ? advance_window(t, s, e) : STATUS_OK;
}

/* A short request's electrodes go side by side, on as many cores or GPU lanes. Not beside a long
 * job, though: a helper that lost its core in mid-step would hold up the answer. */
static status open_windows_together(task *t, likelihood_state *s) {
    size_t spikes = 0;
    for (size_t e = 0; e < s->decoder->electrode_count; e++) {
        spikes += s->schedule.electrodes[e].count;
    }
    bool pays = spikes > 1 && spikes <= SHORT_REQUEST_SPIKES && parallel_is_idle(t);
    return pays ? parallel_tasks(t, s->decoder->electrode_count, open_window, s) : STATUS_OK;
}

status likelihood_begin(task *t, const decoder *d, const decoding_request *request,
                        likelihood *out) {
    double start = clock_seconds();
    size_t bins = d->bins.count;
    likelihood_state *s = NULL;
    TRY(TASK_NEW(t, s, 1));
    s->decoder = d;
    s->options = request->options;
    TRY(schedule_make(t, d, request, &s->schedule));
    TRY(make_windows(t, s));
    TRY(open_windows_together(t, s));
    TRY(decoder_summed_ground(t, d, s->options.rate_scale, &s->empty_row));
    TRY(TASK_RESERVE(t, s->sums, bins));
    TRY(TASK_RESERVE(t, s->empty_floats, bins));
    for (size_t bin = 0; bin < bins; bin++) {
        s->empty_row[bin] = -s->empty_row[bin];
    }
    narrow_row(s->empty_row, bins, s->empty_floats);
    s->empty_best = highest_bin(s->empty_row, bins);
    *out = (likelihood){s->schedule.rows, bins, s->schedule.spike_counts, .state = s};
    TRY(TASK_NEW(t, out->most_likely_bins, out->rows));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

static status next_intensities(task *t, likelihood_state *s, const float **out) {
    size_t e = s->schedule.order[s->next_spike++];
    window *w = &s->windows[e];
    TRY(w->next == w->end ? advance_window(t, s, e) : STATUS_OK);
    *out = w->values + (w->next++ - w->first) * s->decoder->bins.count;
    return STATUS_OK;
}

static status sum_row(task *t, likelihood_state *s, size_t spikes) {
    size_t bins = s->decoder->bins.count;
    for (size_t spike = 0; spike < spikes; spike++) {
        const float *intensities = NULL;
        TRY(next_intensities(t, s, &intensities));
        const double *so_far = spike == 0 ? s->empty_row : s->sums;
        for (size_t bin = 0; bin < bins; bin++) {
            s->sums[bin] = so_far[bin] + intensities[bin];
        }
    }
    return STATUS_OK;
}

status likelihood_next_row(task *t, likelihood *l, const double **out) {
    likelihood_state *s = l->state;
    size_t spikes = l->spike_counts[s->next_row++];
    *out = spikes > 0 ? s->sums : s->empty_row;
    return sum_row(t, s, spikes);
}

static size_t count_before_row(const scheduled_spikes *spikes, size_t row) {
    size_t low = 0;
    for (size_t end = spikes->count; low < end;) {
        size_t middle = (low + end) / 2;
        low = spikes->rows[middle] < row ? middle + 1 : low;
        end = spikes->rows[middle] < row ? end : middle;
    }
    return low;
}

void likelihood_seek(likelihood *l, size_t first, size_t end) {
    likelihood_state *s = l->state;
    s->next_row = first;
    s->next_spike = 0;
    for (size_t e = 0; e < s->decoder->electrode_count; e++) {
        window *w = &s->windows[e];
        w->first = w->end = w->next = count_before_row(&s->schedule.electrodes[e], first);
        w->stop = count_before_row(&s->schedule.electrodes[e], end);
        s->next_spike += w->next;
    }
}

status likelihood_continue(task *t, likelihood *l, size_t count, float *out) {
    double start = clock_seconds();
    likelihood_state *s = l->state;
    for (size_t i = 0; i < count; i++) {
        size_t row = s->next_row++;
        size_t spikes = l->spike_counts[row];
        if (row % ROWS_BETWEEN_CHECKS == 0) {
            TRY(task_check(t));
        }
        TRY(sum_row(t, s, spikes));
        l->most_likely_bins[row] = spikes > 0 ? highest_bin(s->sums, l->bins) : s->empty_best;
        if (out && spikes > 0) {
            narrow_row(s->sums, l->bins, out + i * l->bins);
        } else if (out) {
            memcpy(out + i * l->bins, s->empty_floats, l->bins * sizeof *out);
        }
    }
    t->engine_seconds += clock_seconds() - start;
    return t->used_cpu || t->used_gpu ? STATUS_OK : compute_nothing(t);
}
