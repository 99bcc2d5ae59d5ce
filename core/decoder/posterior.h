/* The posterior of every time bin, a few rows at a time, in memory that does not grow with
 * rows x bins. */
#pragma once

#include "core/decoder/likelihood.h"
#include "core/decoder/markov.h"

typedef struct {
    markov_options model;
    bool smooth;
    likelihood *spikes;    /* begun; or NULL, and: */
    matrix log_likelihood; /* doubles, none NaN or plus infinity */
} posterior_request;

/* The arrays and numbers are complete once the last row has been made. */
typedef struct {
    size_t rows, bins, states;
    double *state_probabilities; /* rows x states */
    uint32_t *most_likely_bins;
    double *next_prior; /* states x bins */
    double marginal_log_likelihood;
    uint64_t contradicted_rows;
    struct posterior_state *state;
} posterior;

status posterior_begin(task *t, const posterior_request *request, posterior *out);
/* Makes the next `count` rows of states x bins. */
status posterior_continue(task *t, posterior *p, size_t count, float *out);
/* In place of that: makes every row, in the memory of the request's `log_likelihood`. */
status posterior_overwrite(task *t, posterior *p, const float **out);
/* Or makes all but the matrix. */
status posterior_summarise(task *t, posterior *p);
