/* What a decoder answers: intensities, likelihoods and posteriors. */
#include "core/decoder/catalog.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/density_input.h"

#define INTENSITY_OPTIONS "electrode clamp method rate_scale"
#define LIKELIHOOD_FIELDS "time_bin_edges electrodes clamp half_open rate_scale method output"
#define POSTERIOR_FIELDS "movement_var movement state_transition prior smooth"

enum { OUTPUT_FULL, OUTPUT_BEST };

static status find_decoder(task *t, request *r, const decoder **out) {
    return decoder_catalog_find(t, request_services(r)->decoders, request_path_part(r, "name"),
                                out);
}

typedef struct {
    intensity_request whole;
    uint64_t at_floor;
} intensity_reply;

static status fill_intensities(task *t, void *context, size_t first, size_t count, void *out) {
    intensity_reply *reply = context;
    intensity_request slice = reply->whole;
    slice.marks += first * slice.electrode->marks.axes;
    slice.count = count;
    slice.out = out;
    TRY(intensity_compute_joined(t, &slice));
    reply->at_floor += intensity_rows_at_floor(out, count, slice.decoder->bins.count);
    return STATUS_OK;
}

static status answer_intensity(task *t, request *r) {
    const decoder *d = NULL;
    const json *options = NULL;
    size_t index = 0;
    TRY(find_decoder(t, r, &d));
    TRY(matrix_request_options(t, r, INTENSITY_OPTIONS, &options));
    TRY(json_option_size(t, options, "electrode", &index));
    if (index >= d->electrode_count) {
        return fail(t, STATUS_INVALID, "electrode: expected a number from 0 to %zu, received %zu",
                    d->electrode_count - 1, index);
    }
    const electrode *e = &d->electrodes[index];
    intensity_reply reply = {.whole = {.decoder = d, .electrode = e}};
    matrix queries;
    double *marks = NULL;
    TRY(read_intensity_options(t, options, &reply.whole.options));
    TRY(matrix_request_queries(t, r, options, NUMBERS_DOUBLE, e->marks.axes, &queries));
    TRY(marks_check(t, &queries, queries.rows, e->marks.axes));
    TRY(frame_check(t, &e->marks, &queries, "queries"));
    TRY(frame_place_rows(t, &e->marks, &queries, &marks));
    TRY(queries.rows == 0 ? compute_nothing(t) : STATUS_OK);
    reply.whole.marks = marks;
    reply_array arrays[] = {
        {"log_intensity", ARRAY_FLOAT, 2, queries.rows, d->bins.count, .fill = fill_intensities,
         .context = &reply, .is_main = true},
        {"spikes_at_floor", ARRAY_U64, .data = &reply.at_floor, .is_byproduct = true},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

typedef struct {
    const decoder *decoder;
    array_body body;
    int output;
} decoding;

static status open_decoding(task *t, request *r, const char *known, decoding *out) {
    out->output = OUTPUT_FULL;
    TRY(find_decoder(t, r, &out->decoder));
    TRY(array_body_open(t, r, &out->body));
    TRY(json_only_keys(t, out->body.root, "the request", known));
    return json_option_choice(t, out->body.root, "output", "full best", &out->output);
}

static status fill_likelihoods(task *t, void *context, size_t first, size_t count, void *out) {
    (void)first;
    return likelihood_continue(t, context, count, out);
}

static status answer_likelihood(task *t, request *r) {
    decoding in;
    decoding_request wanted;
    likelihood l;
    TRY(open_decoding(t, r, LIKELIHOOD_FIELDS, &in));
    TRY(read_decoding_request(t, &in.body, in.decoder->electrode_count, false, &wanted));
    TRY(likelihood_begin(t, in.decoder, &wanted, &l));
    reply_array arrays[] = {
        {"log_likelihood", ARRAY_FLOAT, 2, l.rows, l.bins, .fill = fill_likelihoods, .context = &l,
         .is_main = true},
        {"most_likely_bin", ARRAY_U32, 1, l.rows, .data = l.most_likely_bins,
         .is_main = in.output == OUTPUT_BEST, .is_byproduct = true},
        {"spike_count", ARRAY_U32, 1, l.rows, .data = l.spike_counts},
    };
    if (in.output == OUTPUT_FULL) {
        return reply_arrays(t, r, arrays, COUNT_OF(arrays));
    }
    TRY(likelihood_continue(t, &l, l.rows, NULL));
    return reply_arrays(t, r, arrays + 1, COUNT_OF(arrays) - 1);
}

/* `output` changes nothing, as there is no matrix to leave out. */
static status answer_local_likelihood(task *t, request *r) {
    decoding in;
    decoding_request wanted;
    track path;
    local_likelihood l;
    TRY(open_decoding(t, r, LIKELIHOOD_FIELDS " position_time position", &in));
    TRY(read_decoding_request(t, &in.body, in.decoder->electrode_count, true, &wanted));
    TRY(read_track(t, &in.body, &path));
    TRY(local_likelihood_compute(t, in.decoder, &wanted, path, &l));
    reply_array arrays[] = {
        {"log_likelihood", ARRAY_DOUBLE, 1, l.rows, .data = l.values, .is_main = true},
        {"spike_count", ARRAY_U32, 1, l.rows, .data = l.spike_counts},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

static status begin_posterior(task *t, const decoder *d, const array_body *body, posterior *out) {
    posterior_request wanted;
    TRY(read_posterior_request(t, body, d, &wanted));
    if (json_get(body->root, "log_likelihood")) {
        TRY(json_only_keys(t, body->root, "a request with log_likelihood",
                           POSTERIOR_FIELDS " log_likelihood output"));
        TRY(read_log_likelihood(t, body, d->bins.count, &wanted.log_likelihood));
    } else {
        decoding_request spikes;
        TRY(TASK_NEW(t, wanted.spikes, 1));
        TRY(read_decoding_request(t, body, d->electrode_count, false, &spikes));
        TRY(likelihood_begin(t, d, &spikes, wanted.spikes));
    }
    return posterior_begin(t, &wanted, out);
}

static status fill_posteriors(task *t, void *context, size_t first, size_t count, void *out) {
    (void)first;
    return posterior_continue(t, context, count, out);
}

static status answer_posterior(task *t, request *r) {
    decoding in;
    posterior p;
    TRY(open_decoding(t, r, LIKELIHOOD_FIELDS " " POSTERIOR_FIELDS " log_likelihood", &in));
    TRY(begin_posterior(t, in.decoder, &in.body, &p));
    const float *whole = NULL;
    if (in.output == OUTPUT_FULL && json_get(in.body.root, "log_likelihood")) {
        TRY(posterior_overwrite(t, &p, &whole));
    }
    reply_array arrays[] = {
        {"posterior", ARRAY_FLOAT, 2, p.rows, p.states * p.bins, .data = whole,
         .fill = fill_posteriors, .context = &p, .is_main = true},
        {"state_probability", ARRAY_DOUBLE, 2, p.rows, p.states, .data = p.state_probabilities,
         .is_byproduct = true},
        {"most_likely_bin", ARRAY_U32, 1, p.rows, .data = p.most_likely_bins,
         .is_main = in.output == OUTPUT_BEST, .is_byproduct = true},
        {"marginal_log_likelihood", ARRAY_DOUBLE, .data = &p.marginal_log_likelihood,
         .is_byproduct = true},
        {"next_prior", ARRAY_DOUBLE, 1, p.states * p.bins, .data = p.next_prior,
         .is_byproduct = true},
        {"contradicted_rows", ARRAY_U64, .data = &p.contradicted_rows, .is_byproduct = true},
    };
    if (in.output == OUTPUT_FULL) {
        return reply_arrays(t, r, arrays, COUNT_OF(arrays));
    }
    TRY(posterior_summarise(t, &p));
    return reply_arrays(t, r, arrays + 1, COUNT_OF(arrays) - 1);
}

const route decoding_routes[] = {
    {"POST", "/decoders/{name}/intensity", answer_intensity, 0, INTENSITY_OPTIONS " field"},
    {"POST", "/decoders/{name}/likelihood", answer_likelihood, 0, "field"},
    {"POST", "/decoders/{name}/likelihood/local", answer_local_likelihood, 0, "field"},
    {"POST", "/decoders/{name}/posterior", answer_posterior, 0, "field"},
    {0},
};
