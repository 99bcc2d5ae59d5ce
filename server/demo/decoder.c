/* A small decoder to try: a rat runs up and down a track, past four place cells on one tetrode. */
#include <stdio.h>

#include "core/base/random.h"
#include "core/decoder/catalog.h"
#include "server/demo/demo.h"

#define NAME "rat"

enum { SAMPLES = 6000, BINS = 10, CELLS = 4, WIRES = 4, TRACK_CM = 100, SAMPLES_A_SECOND = 50 };

typedef struct {
    double centers[BINS];
    double times[SAMPLES], positions[SAMPLES];
    double spike_times[SAMPLES], marks[SAMPLES][WIRES];
    size_t spikes;
} run;

/* Cell c fires around 20 (c + 1) cm, and is tallest on wire c. */
static void simulate(run *out) {
    random_source source = {1};
    for (size_t bin = 0; bin < BINS; bin++) {
        out->centers[bin] = ((double)bin + 0.5) * TRACK_CM / BINS;
    }
    for (size_t i = 0; i < SAMPLES; i++) {
        out->times[i] = (double)i / SAMPLES_A_SECOND;
        out->positions[i] = TRACK_CM * (1 - cos(out->times[i] / 2)) / 2;
        size_t cell = random_below(&source, CELLS);
        double away = (out->positions[i] - 20 * (double)(cell + 1)) / 8;
        if (random_uniform(&source) < exp(-away * away / 2)) {
            for (size_t wire = 0; wire < WIRES; wire++) {
                out->marks[out->spikes][wire] =
                    (wire == cell ? 200 : 80) + 15 * random_normal(&source);
            }
            out->spike_times[out->spikes++] = out->times[i];
        }
    }
}

static matrix column(double *values, size_t count) {
    return (matrix){NUMBERS_DOUBLE, count, 1, values};
}

status demo_decoder(task *t, const services *served, const char *url) {
    run *rat = NULL;
    TRY(TASK_NEW(t, rat, 1));
    simulate(rat);
    electrode_recording tetrode = {
        .mark_std = column(&(double){24}, 1),
        .marks = {NUMBERS_DOUBLE, rat->spikes, WIRES, rat->marks},
        .spike_times = column(rat->spike_times, rat->spikes),
    };
    recording input = {
        .bin_centers = column(rat->centers, BINS),
        .position_std = column(&(double){6}, 1),
        .position = column(rat->positions, SAMPLES),
        .position_time = column(rat->times, SAMPLES),
        .electrodes = &tetrode,
        .electrode_count = 1,
    };
    status outcome = decoder_catalog_create(t, served->decoders, NAME, &input);
    if (outcome != STATUS_OK && outcome != STATUS_EXISTS) {
        return outcome;
    }
    printf("Where on a track of %d bins a rat is likely to be, given one spike's amplitudes:\n"
           "  curl %s/decoders/" NAME "/intensity -d '{\"queries\": [[85, 190, 75, 80]]}'\n",
           BINS, url);
    return STATUS_OK;
}
