/* The smoother needs the filter's every row, last first, and the reply needs its rows first first.
 * So a long recording is cut into blocks. A pass forwards keeps each block's first prior, and a
 * pass backwards the message that enters its last row. From those two, any block can be made again.
 */
#include "core/decoder/posterior.h"

#include "core/base/clock.h"
#include "core/base/pool.h"
#include "core/cpu/density/loops.h"

/* To filter a block again costs less than fresh memory, unless its likelihoods must be made again.
 */
enum { GIVEN_BLOCK_BYTES = 512 << 10, SPIKES_BLOCK_BYTES = 128 << 20 };
enum { VALUES_BETWEEN_CHECKS = 1 << 14 };

typedef struct {
    filter_row first;
    backward_message entering;
} checkpoint;

typedef struct {
    filter_row *rows; /* a block's, and the one after */
    bool *restarts;   /* for each of those */
} filtered_block;

typedef struct posterior_state {
    /* So far, not counting those made again. The second thread reads it for every row, so it must
     * not share a cache line with what the smoother writes. */
    size_t filtered_rows;
    posterior_request request;
    markov_model model;
    size_t block_rows, block_count;
    filtered_block made;
    /* Given likelihoods are filtered again by a second thread, a block ahead of the smoother. */
    filtered_block ahead; /* zeroed if not */
    markov_model ahead_model;
    checkpoint *checkpoints;
    backward_message message;
    size_t source_row; /* the next that the likelihood would give */
    size_t made_block; /* the one in `made` */
    size_t next_row;   /* of the reply */
} posterior_state;

static status reserve_block(task *t, const posterior_state *s, filtered_block *out) {
    size_t padded = s->model.movement.padded;
    double *cells = NULL;
    TRY(TASK_RESERVE(t, out->rows, s->block_rows + 1));
    TRY(TASK_RESERVE(t, out->restarts, s->block_rows));
    TRY(TASK_RESERVE(t, cells, (s->block_rows + 1) * 2 * padded));
    for (size_t i = 0; i <= s->block_rows; i++, cells += 2 * padded) {
        out->rows[i] = (filter_row){.continuous = cells, .gain = cells + padded};
    }
    return STATUS_OK;
}

static status reserve_rows(task *t, posterior_state *s) {
    size_t padded = s->model.movement.padded;
    TRY(reserve_block(t, s, &s->made));
    if (!s->request.spikes && s->block_count > 1) {
        TRY(reserve_block(t, s, &s->ahead));
        TRY(markov_copy_filter(t, &s->model, &s->ahead_model));
    }
    TRY(TASK_NEW(t, s->message.continuous, padded));
    TRY(TASK_NEW(t, s->checkpoints, s->block_count));
    for (checkpoint *c = s->checkpoints; c < s->checkpoints + s->block_count; c++) {
        TRY(TASK_RESERVE(t, c->first.continuous, padded));
        TRY(TASK_RESERVE(t, c->entering.continuous, padded));
    }
    return STATUS_OK;
}

status posterior_begin(task *t, const posterior_request *request, posterior *out) {
    double start = clock_seconds();
    size_t rows = request->spikes ? request->spikes->rows : request->log_likelihood.rows;
    posterior_state *s = NULL;
    TRY(TASK_NEW(t, s, 1));
    s->request = *request;
    unsigned mode = flush_subnormals();
    status result = markov_create(t, &request->model, &s->model);
    restore_subnormals(mode);
    TRY(result);
    size_t block_bytes = request->spikes ? SPIKES_BLOCK_BYTES : GIVEN_BLOCK_BYTES;
    size_t fitting = block_bytes / (2 * s->model.movement.padded * sizeof(double));
    s->block_rows =
        request->smooth ? min_size(max_size(fitting, (size_t)sqrt((double)rows)), rows) : 1;
    s->block_count = request->smooth ? divide_up(rows, s->block_rows) : 0;
    TRY(reserve_rows(t, s));
    markov_start(&s->model, &s->made.rows[0]);
    *out = (posterior){rows, s->model.movement.bins, s->model.states, .state = s};
    TRY(TASK_RESERVE(t, out->state_probabilities, rows * out->states));
    TRY(TASK_RESERVE(t, out->most_likely_bins, rows));
    TRY(TASK_RESERVE(t, out->next_prior, out->states * out->bins));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

/* Any thread. Only some rows ask, since a short one takes little longer than reading the clock. */
static bool must_stop(const task *t, const posterior *p, size_t row) {
    return row * p->bins % VALUES_BETWEEN_CHECKS < p->bins && task_is_over(t);
}

static void set_next_prior(posterior *p, const filter_row *next) {
    memcpy(p->next_prior, next->continuous, p->bins * sizeof *p->next_prior);
    for (size_t i = p->bins; i < p->states * p->bins; i++) {
        p->next_prior[i] = next->level;
    }
}

static const double *given_logs(const posterior *p, size_t row) {
    const double *logs = matrix_row(&p->state->request.log_likelihood, row);
    prefetch(logs + p->bins, row + 1 < p->rows ? min_size(p->bins, 256) * sizeof *logs : 0);
    return logs;
}

/* Filters a row in `rows[0]`, and leaves the next prior in `rows[1]`. */
static status filter(task *t, posterior *p, markov_model *model, size_t row, filter_row *rows,
                     bool *restarts) {
    posterior_state *s = p->state;
    const double *logs = NULL;
    if (s->request.spikes) {
        TRY(likelihood_next_row(t, s->request.spikes, &logs));
        s->source_row = row + 1;
    } else {
        logs = given_logs(p, row);
    }
    filter_outcome outcome = markov_filter(model, logs, &rows[0], &rows[1]);
    *restarts = outcome.is_restart;
    if (row == s->filtered_rows) {
        p->marginal_log_likelihood += outcome.log_evidence;
        p->contradicted_rows += outcome.is_contradicted;
        if (++s->filtered_rows == p->rows) {
            set_next_prior(p, &rows[1]);
        }
    }
    return STATUS_OK;
}

/* Filters in the first two rows. The first then has the next prior, and the second this row. */
static status filter_in_place(task *t, posterior *p, size_t row) {
    filter_row *rows = p->state->made.rows;
    TRY(must_stop(t, p, row) ? task_check(t) : STATUS_OK);
    TRY(filter(t, p, &p->state->model, row, rows, p->state->made.restarts));
    filter_row filtered = rows[0];
    rows[0] = rows[1];
    rows[1] = filtered;
    return STATUS_OK;
}

static void conclude(posterior *p, size_t row, filter_row *filtered, backward_message *message) {
    p->most_likely_bins[row] = markov_conclude(&p->state->model, filtered, message,
                                               p->state_probabilities + row * p->states);
}

static void copy_prior(const posterior_state *s, const filter_row *from, filter_row *to) {
    memcpy(to->continuous, from->continuous, s->model.movement.padded * sizeof(double));
    to->fragmented = from->fragmented;
    to->level = from->level;
}

static void copy_message(const posterior_state *s, const backward_message *from,
                         backward_message *to) {
    memcpy(to->continuous, from->continuous, s->model.movement.padded * sizeof(double));
    memcpy(to->sums, from->sums, sizeof from->sums);
}

/* Stops short if the task is over. To filter given likelihoods again cannot fail, and changes only
 * `model` and `out`, so any thread may do that. */
static status filter_block(task *t, posterior *p, markov_model *model, size_t block,
                           const filtered_block *out) {
    const posterior_state *s = p->state;
    size_t first = block * s->block_rows;
    size_t count = min_size(s->block_rows, p->rows - first);
    copy_prior(s, &s->checkpoints[block].first, &out->rows[0]);
    for (size_t i = 0; i < count && !must_stop(t, p, first + i); i++) {
        TRY(filter(t, p, model, first + i, &out->rows[i], &out->restarts[i]));
    }
    return STATUS_OK;
}

static status make_block(task *t, posterior *p, size_t block) {
    posterior_state *s = p->state;
    size_t first = block * s->block_rows;
    if (s->request.spikes && s->source_row != first) {
        likelihood_seek(s->request.spikes, first, min_size(first + s->block_rows, p->rows));
    }
    s->made_block = block;
    TRY(filter_block(t, p, &s->model, block, &s->made));
    return task_check(t);
}

/* The made block, from the state's message, which it carries to the block before. */
static void smooth_block(const task *t, posterior *p) {
    posterior_state *s = p->state;
    size_t first = s->made_block * s->block_rows;
    for (size_t i = min_size(s->block_rows, p->rows - first); i-- > 0;) {
        if (must_stop(t, p, first + i)) {
            return;
        }
        conclude(p, first + i, &s->made.rows[i], &s->message);
        if (s->made.restarts[i]) {
            s->message.sums[0] = s->message.sums[1] = 0;
        }
    }
}

static void copy_out(const posterior *p, const filter_row *concluded, float *out) {
    for (size_t state = 0; state < p->states; state++) {
        memcpy(out + state * p->bins,
               (const float *)concluded->gain + state * p->state->model.movement.padded,
               p->bins * sizeof *out);
    }
}

/* Copies what the block that is made has of the rows [first, end), which `out` is to hold. */
static void copy_block_out(const posterior *p, size_t first, size_t end, float *out) {
    const posterior_state *s = p->state;
    if (!out) {
        return;
    }
    size_t start = s->made_block * s->block_rows;
    for (size_t row = max_size(first, start); row < min_size(end, start + s->block_rows); row++) {
        copy_out(p, &s->made.rows[row - start], out + (row - first) * p->states * p->bins);
    }
}

typedef struct {
    task *task;
    posterior *posterior;
    size_t count; /* of the rows that `out` is to hold */
    float *out;
} backward_pass;

static void backward_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const backward_pass *pass = context;
    posterior_state *s = pass->posterior->state;
    unsigned mode = flush_subnormals();
    if (index == 0) {
        smooth_block(pass->task, pass->posterior);
        copy_block_out(pass->posterior, 0, pass->count, pass->out);
    } else {
        (void)filter_block(pass->task, pass->posterior, &s->ahead_model, s->made_block - 1,
                           &s->ahead);
    }
    restore_subnormals(mode);
}

/* Both passes. The second meets the reply's first `count` rows on its way. */
static status smooth_all(task *t, posterior *p, size_t count, float *out) {
    posterior_state *s = p->state;
    for (size_t block = 0; block < s->block_count; block++) {
        copy_prior(s, &s->made.rows[0], &s->checkpoints[block].first);
        for (size_t i = 0; block + 1 < s->block_count && i < s->block_rows; i++) {
            TRY(filter_in_place(t, p, block * s->block_rows + i));
        }
    }
    for (size_t block = s->block_count; block-- > 0;) {
        copy_message(s, &s->message, &s->checkpoints[block].entering);
        if (s->ahead.rows && block + 1 < s->block_count) {
            filtered_block smoothed = s->made;
            s->made = s->ahead;
            s->ahead = smoothed;
            s->made_block = block;
        } else {
            TRY(make_block(t, p, block));
        }
        size_t steps = s->ahead.rows && block > 0 ? 2 : 1;
        parallel_for(t, steps, backward_step, &(backward_pass){t, p, count, out});
        TRY(task_check(t));
    }
    return STATUS_OK;
}

static status smooth_again(task *t, posterior *p, size_t first, size_t end, float *out) {
    posterior_state *s = p->state;
    for (size_t block = first / s->block_rows; block * s->block_rows < end; block++) {
        if (block != s->made_block) {
            copy_message(s, &s->checkpoints[block].entering, &s->message);
            TRY(make_block(t, p, block));
            smooth_block(t, p);
            TRY(task_check(t));
        }
        copy_block_out(p, first, end, out);
    }
    return STATUS_OK;
}

static status filter_rows(task *t, posterior *p, size_t first, size_t end, float *out) {
    filter_row *filtered = &p->state->made.rows[1];
    for (size_t row = first; row < end; row++) {
        TRY(filter_in_place(t, p, row));
        conclude(p, row, filtered, NULL);
        if (out) {
            copy_out(p, filtered, out + (row - first) * p->states * p->bins);
        }
    }
    return STATUS_OK;
}

static status make_rows(task *t, posterior *p, size_t count, float *out) {
    size_t first = p->state->next_row;
    p->state->next_row += count;
    if (!p->state->request.smooth) {
        return filter_rows(t, p, first, first + count, out);
    }
    return first == 0 ? smooth_all(t, p, count, out)
                      : smooth_again(t, p, first, first + count, out);
}

status posterior_continue(task *t, posterior *p, size_t count, float *out) {
    double start = clock_seconds();
    unsigned mode = flush_subnormals();
    status result = make_rows(t, p, count, out);
    restore_subnormals(mode);
    TRY(result);
    t->engine_seconds += clock_seconds() - start;
    return t->used_cpu || t->used_gpu ? STATUS_OK : compute_nothing(t);
}

/* A row of the posterior is no longer than one of likelihoods. So with the rows packed against the
 * end at which the last pass starts, that pass overwrites only what it has read. */
status posterior_overwrite(task *t, posterior *p, const float **out) {
    const posterior_request *request = &p->state->request;
    size_t spare_floats = p->rows * p->bins * (2 - p->states);
    float *rows = (float *)request->log_likelihood.data + (request->smooth ? spare_floats : 0);
    *out = rows;
    return posterior_continue(t, p, p->rows, rows);
}

status posterior_summarise(task *t, posterior *p) {
    return posterior_continue(t, p, p->rows, NULL);
}
