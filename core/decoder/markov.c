#include "core/decoder/markov.h"

#include <float.h>

/* Enough for probabilities that were rounded to float32. */
static const double SUM_TOLERANCE = 1e-4;
/* Below this evidence, the likelihood is rescaled so that less of the posterior underflows. */
static const double LEAST_PLAIN_EVIDENCE = 1e-30;
/* The share of the probability that cutting the movement's tail may misplace in one row. */
static const double TAIL_ERROR = 1e-10;

static status check_entries(task *t, const matrix *m, const char *what, size_t row, double *sum) {
    const double *values = matrix_row(m, row);
    for (size_t i = 0; i < m->columns; i++) {
        if (values[i] < 0) {
            return fail(t, STATUS_INVALID,
                        "%s: row %zu, column %zu: expected a probability, received %g", what, row,
                        i, values[i]);
        }
        *sum += values[i];
    }
    return STATUS_OK;
}

static status check_transitions(task *t, const matrix *m, const char *what, size_t size) {
    if (m->rows != size || m->columns != size) {
        return fail(t, STATUS_INVALID, "%s: expected %zu rows of %zu, received %zu rows of %zu",
                    what, size, size, m->rows, m->columns);
    }
    for (size_t row = 0; row < size; row++) {
        double sum = 0;
        TRY(check_entries(t, m, what, row, &sum));
        if (!(fabs(sum - 1) <= SUM_TOLERANCE)) {
            return fail(t, STATUS_INVALID,
                        "%s: row %zu: expected a sum of 1, received %.9g; a matrix goes from row "
                        "to column",
                        what, row, sum);
        }
    }
    return STATUS_OK;
}

static status set_transition(task *t, const matrix *given, markov_model *m) {
    m->states = given->rows > 1 ? 2 : 1;
    m->transition[0][0] = 1;
    TRY(given->rows > 0 ? check_transitions(t, given, "state_transition", m->states) : STATUS_OK);
    for (size_t from = 0; m->states == 2 && from < 2; from++) {
        const double *row = matrix_row(given, from);
        m->transition[from][0] = row[0] / (row[0] + row[1]);
        m->transition[from][1] = row[1] / (row[0] + row[1]);
    }
    return STATUS_OK;
}

/* A path that takes a step of weight w has a twin that is fragmented for that one row, and is more
 * likely by detour / (w bins^2). Without such a detour, no weight is too small to matter. */
static double least_weight(const markov_model *m, size_t bins) {
    double detour = m->transition[0][1] * fmin(m->transition[1][0], m->transition[1][1]);
    return fmax(TAIL_ERROR * detour / (double)bins / (double)bins, DBL_MIN);
}

static status set_movement(task *t, const markov_options *options, markov_model *m) {
    size_t bins = options->centers.rows;
    double least = least_weight(m, bins);
    if (options->movement.rows > 0) {
        TRY(check_transitions(t, &options->movement, "movement", bins));
        return movement_of_matrix(t, &options->movement, least, &m->movement);
    }
    if (!(options->movement_var >= 1e-60 && options->movement_var <= 1e60)) {
        return fail(t, STATUS_INVALID,
                    "movement_var: expected a positive number from 1e-60 to 1e60, received %g",
                    options->movement_var);
    }
    return movement_of_walk(t, &options->centers, options->movement_var, least, &m->movement);
}

/* One list, or a row for each state. */
static status check_prior(task *t, const matrix *prior, size_t states, size_t bins, double *sum) {
    if (prior->rows * prior->columns != states * bins ||
        (prior->rows != 1 && prior->columns != 1 && prior->rows != states)) {
        return fail(t, STATUS_INVALID,
                    "prior: expected %zu numbers (%zu states x %zu bins), received %zu rows of %zu",
                    states * bins, states, bins, prior->rows, prior->columns);
    }
    for (size_t row = 0; row < prior->rows; row++) {
        TRY(check_entries(t, prior, "prior", row, sum));
    }
    if (!(fabs(*sum - 1) <= SUM_TOLERANCE)) {
        return fail(t, STATUS_INVALID, "prior: expected a sum of 1 over all rows, received %.9g",
                    *sum);
    }
    return STATUS_OK;
}

static status set_prior(task *t, const matrix *prior, markov_model *m) {
    size_t bins = m->movement.bins;
    const double *given = prior->data;
    double sum = prior->rows > 0 ? 0 : (double)(m->states * bins);
    TRY(prior->rows > 0 ? check_prior(t, prior, m->states, bins, &sum) : STATUS_OK);
    for (size_t state = 0; state < m->states; state++) {
        for (size_t bin = 0; bin < bins; bin++) {
            m->first_prior[state][bin] = (prior->rows > 0 ? given[state * bins + bin] : 1) / sum;
        }
    }
    return STATUS_OK;
}

status markov_create(task *t, const markov_options *options, markov_model *out) {
    *out = (markov_model){0};
    TRY(set_transition(t, &options->state_transition, out));
    TRY(set_movement(t, options, out));
    double **rows[] = {
        &out->stay,  &out->first_prior[0],       &out->first_prior[1], &out->ones,
        &out->zeros, &out->posterior.continuous, &out->scratch,        &out->posterior.fragmented};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        TRY(TASK_NEW(t, *rows[i], out->movement.padded));
    }
    for (size_t bin = 0; bin < out->movement.bins; bin++) {
        out->stay[bin] = out->transition[0][0] / out->movement.row_sums[bin];
        out->ones[bin] = 1;
    }
    return set_prior(t, &options->prior, out);
}

status markov_copy_filter(task *t, const markov_model *m, markov_model *out) {
    *out = *m;
    TRY(TASK_NEW(t, out->scratch, m->movement.padded));
    return movement_make_scratch(t, &out->movement);
}

void markov_start(const markov_model *m, filter_row *row) {
    memcpy(row->continuous, m->first_prior[0], m->movement.padded * sizeof(double));
    row->fragmented = m->first_prior[1];
    row->level = 1;
}

static double prior_of_bin(const filter_row *row, size_t bin) {
    return row->continuous[bin] + row->fragmented[bin] * row->level;
}

/* Weighs relative to the highest product of prior and likelihood, and returns its logarithm. If
 * there is none, it changes nothing. */
static double weigh_in_logarithms(const markov_model *m, const double *logs, const filter_row *row,
                                  double masses[2]) {
    size_t best = SIZE_MAX;
    double best_prior = 0;
    for (size_t bin = 0; bin < m->movement.bins; bin++) {
        double prior = prior_of_bin(row, bin);
        if (prior >= DBL_MIN && logs[bin] > -INFINITY &&
            (best == SIZE_MAX || logs[bin] - logs[best] > best_prior - log(prior))) {
            best = bin;
            best_prior = log(prior);
        }
    }
    if (best == SIZE_MAX) {
        return -INFINITY;
    }
    masses[0] = masses[1] = 0;
    for (size_t bin = 0; bin < m->movement.bins; bin++) {
        bool is_possible = prior_of_bin(row, bin) >= DBL_MIN;
        row->gain[bin] = is_possible ? exp(logs[bin] - logs[best] - best_prior) : 0;
        masses[0] += row->continuous[bin] * row->gain[bin];
        masses[1] += row->fragmented[bin] * row->level * row->gain[bin];
    }
    return logs[best] + best_prior;
}

static void make_uniform(const markov_model *m, filter_row *row) {
    double each = 1 / (double)(m->states * m->movement.bins);
    for (size_t bin = 0; bin < m->movement.bins; bin++) {
        row->continuous[bin] = each;
    }
    row->fragmented = m->ones;
    row->level = m->states == 2 ? each : 0;
}

static filter_outcome weigh_row(const markov_model *m, const double *logs, filter_row *row,
                                double masses[2]) {
    const posterior_loops *loops = m->movement.loops;
    size_t bins = m->movement.bins;
    double top = loops->highest(logs, bins);
    if (top == -INFINITY) {
        loops->weigh(row, m->zeros, bins, 0, masses);
        return (filter_outcome){.is_contradicted = true};
    }
    loops->weigh(row, logs, bins, top, masses);
    if (masses[0] + masses[1] >= LEAST_PLAIN_EVIDENCE) {
        return (filter_outcome){.log_evidence = top};
    }
    double best = weigh_in_logarithms(m, logs, row, masses);
    if (best > -INFINITY) {
        return (filter_outcome){best, .is_contradicted = best - top < log(DBL_MIN)};
    }
    make_uniform(m, row);
    loops->weigh(row, logs, bins, top, masses);
    return (filter_outcome){top + log(DBL_MIN), true, true};
}

filter_outcome markov_filter(markov_model *m, const double *logs, filter_row *row,
                             filter_row *next) {
    double masses[2];
    filter_outcome outcome = weigh_row(m, logs, row, masses);
    row->scale = 1 / (masses[0] + masses[1]);
    outcome.log_evidence -= log(row->scale);
    double share = row->scale / (double)m->movement.bins;
    m->movement.loops->depart(row, m->stay, m->movement.padded, m->scratch);
    movement_forward(&m->movement, m->scratch, masses[1] * share * m->transition[1][0],
                     next->continuous);
    next->fragmented = m->ones;
    next->level = masses[0] * share * m->transition[0][1] + masses[1] * share * m->transition[1][1];
    return outcome;
}

static double combine_with_future(markov_model *m, const filter_row *row,
                                  const backward_message *message) {
    double means[] = {message->sums[0] / (double)m->movement.bins,
                      message->sums[1] / (double)m->movement.bins};
    backward_factors by = {
        .spread = m->scratch,
        .weights = m->stay,
        .continuous = m->transition[0][1] * means[1],
        .fragmented = m->transition[1][0] * means[0] + m->transition[1][1] * means[1],
    };
    movement_backward(&m->movement, message->continuous, m->scratch);
    m->movement.loops->combine(row, &by, m->movement.padded, &m->posterior);
    return m->posterior.masses[0] + m->posterior.masses[1];
}

uint32_t markov_conclude(markov_model *m, filter_row *row, backward_message *message,
                         double *state_probabilities) {
    const posterior_loops *loops = m->movement.loops;
    size_t padded = m->movement.padded;
    const double *masses = m->posterior.masses;
    /* The sum is 1 but for rounding, unless all that the future favours has underflowed here. */
    if (!message || message->sums[0] + message->sums[1] == 0 ||
        !(combine_with_future(m, row, message) >= LEAST_PLAIN_EVIDENCE)) {
        loops->combine(row, &(backward_factors){m->zeros, m->zeros, 1, 1}, padded, &m->posterior);
    }
    double scale = 1 / (masses[0] + masses[1]);
    for (size_t state = 0; state < m->states; state++) {
        state_probabilities[state] = masses[state] / (masses[0] + masses[1]);
    }
    if (message) {
        message->sums[0] = loops->divide(m->posterior.continuous, row->continuous, scale, padded,
                                         message->continuous);
        message->sums[1] = row->level >= DBL_MIN ? masses[1] * scale / row->level : 0;
    }
    return loops->report(&m->posterior, scale, padded, (float *)row->gain);
}
