/* The hidden Markov model of position, and one step of its filter and of its smoother. A model of
 * one state is one of two whose fragmented state has no probability. Steps want subnormal numbers
 * flushed. docs/decoders.md has the mathematics. */
#pragma once

#include "core/decoder/movement.h"

/* Matrices of doubles. One without rows takes its default. */
typedef struct {
    matrix centers;
    double movement_var;
    matrix movement, state_transition, prior;
} markov_options;

/* For one thread at a time. */
typedef struct {
    movement movement;
    size_t states;
    double transition[2][2];
    double *stay;           /* for each bin: staying continuous, over the movement's row sum */
    double *first_prior[2]; /* for each state */
    double *ones, *zeros, *scratch;
    state_rows posterior;
} markov_model;

/* Checks the options. */
status markov_create(task *t, const markov_options *options, markov_model *out);
/* The same model, for another thread to filter with. It borrows from the first. */
status markov_copy_filter(task *t, const markov_model *m, markov_model *out);
/* Gives a row, which has its memory, the prior of the first time bin. */
void markov_start(const markov_model *m, filter_row *row);

typedef struct {
    double log_evidence;
    bool is_contradicted; /* so strongly that doubles could not weigh it */
    bool is_restart;      /* nothing was possible, and the prior was made uniform */
} filter_outcome;

/* Weighs the row's prior by log likelihoods, none NaN or plus infinity, and sets the next prior. */
filter_outcome markov_filter(markov_model *m, const double *logs, filter_row *row,
                             filter_row *next);

/* The next row's smoothed posterior over its prior. With sums of zero, nothing is known of it. */
typedef struct {
    double *continuous;
    double sums[2];
} backward_message;

/* Finds the row's posterior, given the future unless `message` is NULL, and replaces the message by
 * the row's own. Sets each state's probability and returns the most likely bin. The posterior takes
 * the place of the row's gain, as floats: a padded row for each state. */
uint32_t markov_conclude(markov_model *m, filter_row *row, backward_message *message,
                         double *state_probabilities);
