/* Reading a fitted decoder. */
#include "core/decoder/decoder.h"

void decoder_warm(task *t, const decoder *d) {
    for (const electrode *e = d->electrodes; e < d->electrodes + d->electrode_count; e++) {
        for (size_t i = 0; !electrode_is_silent(e) && i < e->spikes->part_count; i++) {
            const part *p = &e->spikes->parts[i];
            if (p->sample_count > 0) {
                compute_warm(t, p->blocks, INTENSITY_BLOCKS);
            }
        }
    }
}

status decoder_occupancy_bias(task *t, const decoder *d, const double *positions, size_t count,
                              double *out) {
    position_source sources[MOST_PARTS];
    size_t source_count = series_sources(d->samples, -log2(d->samples->weight), sources);
    TRY(position_sum(
        t, &(position_sum_request){sources, source_count, d->positions.axes, positions, count},
        out));
    for (size_t i = 0; i < count; i++) {
        out[i] = -out[i] > decoder_highest_bias(d) ? -INFINITY : -out[i];
    }
    return STATUS_OK;
}

status decoder_summed_ground(task *t, const decoder *d, double rate_scale, double **out) {
    double *sums = NULL;
    TRY(TASK_NEW(t, sums, d->bins.count));
    for (size_t e = 0; e < d->electrode_count; e++) {
        for (size_t bin = 0; bin < d->bins.count; bin++) {
            double ground = rate_scale * d->electrodes[e].ground[bin];
            sums[bin] += ground > LEAST_INTENSITY ? ground : LEAST_INTENSITY;
        }
    }
    *out = sums;
    return STATUS_OK;
}

static bool is_mostly_outside(const series *spikes) {
    size_t inside = 0;
    for (const part *p = spikes->parts; p < spikes->parts + spikes->part_count; p++) {
        inside += p->end - p->first - p->outside_count;
    }
    return 2 * inside < spikes->end - spikes->first;
}

status decoder_warnings(task *t, const decoder *d, const char *out[MOST_WARNINGS], size_t *count) {
    *count = 0;
    if (d->jump_count > 0 && d->max_jump == INFINITY) {
        out[(*count)++] = task_format(
            t,
            "position jumps by over %d bandwidths in %zu of its steps, and by up to %g. A spike "
            "during a jump is put between its ends. On a linearised maze, set max_jump",
            JUMP_BANDWIDTHS, d->jump_count, d->longest_jump);
    }
    size_t electrodes = 0;
    size_t first = 0;
    for (size_t e = d->electrode_count; e-- > 0;) {
        if (is_mostly_outside(d->electrodes[e].spikes)) {
            electrodes++;
            first = e;
        }
    }
    if (electrodes > 0) {
        out[(*count)++] = task_format(t,
                                      "most spikes lie outside position_time on %zu of the "
                                      "electrodes, first on electrodes[%zu]",
                                      electrodes, first);
    }
    for (size_t i = 0; i < *count; i++) {
        TRY(out[i] ? STATUS_OK : STATUS_NO_MEMORY);
    }
    return STATUS_OK;
}
