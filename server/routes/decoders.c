/* Creating, extending, describing, listing and dropping decoders. */
#include "core/decoder/catalog.h"
#include "server/formats/array_reply.h"
#include "server/routes/density_input.h"
#include "server/routes/listing.h"

static status list_decoders(task *t, request *r) {
    decoder_entry *entries = NULL;
    size_t count = 0;
    TRY(decoder_catalog_list(t, request_services(r)->decoders, &entries, &count));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_begin_array(json_name(w, "decoders"));
    for (size_t i = 0; i < count; i++) {
        put_listed(w, entries[i].name, entries[i].damage);
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

static status find_decoder(task *t, request *r, const decoder **out) {
    return decoder_catalog_find(t, request_services(r)->decoders, request_path_part(r, "name"),
                                out);
}

/* As JSON strings. */
static status list_warnings(task *t, const decoder *d, span out[MOST_WARNINGS], size_t *count) {
    const char *warnings[MOST_WARNINGS];
    TRY(decoder_warnings(t, d, warnings, count));
    for (size_t i = 0; i < *count; i++) {
        json_writer w = {0};
        TRY(buffer_create(t, &w.out));
        json_put_string(&w, warnings[i]);
        TRY(buffer_status(t, w.out));
        out[i] = buffer_span(w.out);
    }
    return STATUS_OK;
}

static double sampling_interval(const decoder *d) {
    return d->sample_interval > 0 ? d->sample_interval : NAN;
}

static status describe_decoder(task *t, request *r) {
    const decoder *d = NULL;
    TRY(find_decoder(t, r, &d));
    size_t count = d->electrode_count;
    uint64_t *features = NULL;
    uint64_t *spikes = NULL;
    uint64_t *dropped = NULL;
    double *rates = NULL;
    double *ground = NULL;
    TRY(TASK_RESERVE(t, features, count));
    TRY(TASK_RESERVE(t, spikes, count));
    TRY(TASK_RESERVE(t, dropped, count));
    TRY(TASK_RESERVE(t, rates, count));
    TRY(decoder_summed_ground(t, d, 1, &ground));
    for (size_t e = 0; e < count; e++) {
        features[e] = d->electrodes[e].marks.axes;
        spikes[e] = d->electrodes[e].spikes->kept;
        dropped[e] = electrode_dropped_spikes(&d->electrodes[e]);
        rates[e] = d->electrodes[e].mean_rate;
    }
    span warnings[MOST_WARNINGS];
    size_t warning_count = 0;
    TRY(list_warnings(t, d, warnings, &warning_count));
    size_t bins = d->bins.count;
    reply_array arrays[] = {
        {"n_electrodes", ARRAY_U64, .data = &(uint64_t){count}},
        {"n_position_bins", ARRAY_U64, .data = &(uint64_t){bins}},
        {"n_position_dimensions", ARRAY_U64, .data = &(uint64_t){d->bins.axes}},
        {"n_position_samples", ARRAY_U64, .data = &(uint64_t){d->samples->kept}},
        {"sampling_interval", ARRAY_DOUBLE, .data = &(double){sampling_interval(d)}},
        {"max_jump", ARRAY_DOUBLE, .data = &d->max_jump},
        {"max_spikes", ARRAY_DOUBLE, .data = &d->max_spikes},
        {"n_features", ARRAY_U64, 1, count, .data = features},
        {"n_encoding_spikes", ARRAY_U64, 1, count, .data = spikes},
        {"dropped_spikes", ARRAY_U64, 1, count, .data = dropped},
        {"mean_rates", ARRAY_DOUBLE, 1, count, .data = rates},
        {"occupancy", ARRAY_DOUBLE, 1, bins, .data = d->occupancy, .is_main = true},
        {"summed_ground_process_intensity", ARRAY_DOUBLE, 1, bins, .data = ground},
        {"warnings", ARRAY_JSON, 1, warning_count, .data = warnings},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

static status fill_rates(task *t, void *context, size_t first, size_t count, void *out) {
    (void)t;
    const decoder *d = context;
    for (size_t i = 0; i < count; i++) {
        memcpy((double *)out + i * d->bins.count, d->electrodes[first + i].ground,
               d->bins.count * sizeof(double));
    }
    return STATUS_OK;
}

static status describe_fields(task *t, request *r) {
    const decoder *d = NULL;
    TRY(find_decoder(t, r, &d));
    size_t bins = d->bins.count;
    reply_array arrays[] = {
        {"position_bin_centers", ARRAY_DOUBLE, 2, bins, d->bins.axes, .data = d->bin_centers},
        {"occupancy", ARRAY_DOUBLE, 1, bins, .data = d->occupancy},
        {"rates", ARRAY_DOUBLE, 2, d->electrode_count, bins, .fill = fill_rates,
         .context = (void *)d, .is_main = true},
        {"sampling_interval", ARRAY_DOUBLE, .data = &(double){sampling_interval(d)}},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

typedef status decoder_write(task *t, decoder_catalog *cat, const char *name,
                             const recording *input);

static status write_recording(task *t, request *r, size_t electrodes, decoder_write *write) {
    array_body body;
    recording input;
    TRY(array_body_open(t, r, &body));
    TRY(read_recording(t, &body, electrodes, &input));
    TRY(write(t, request_services(r)->decoders, request_path_part(r, "name"), &input));
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status create_decoder(task *t, request *r) {
    return write_recording(t, r, 0, decoder_catalog_create);
}

static status append_to_decoder(task *t, request *r) {
    const decoder *d = NULL;
    TRY(find_decoder(t, r, &d));
    return write_recording(t, r, d->electrode_count, decoder_catalog_append);
}

static status drop_decoder(task *t, request *r) {
    bool existed = false;
    TRY(decoder_catalog_drop(t, request_services(r)->decoders, request_path_part(r, "name"),
                             &existed));
    json_put_bool(reply_result(r), existed);
    return STATUS_OK;
}

const route decoder_routes[] = {
    {"GET", "/decoders", list_decoders, 0, ""},
    {"GET", "/decoders/{name}", describe_decoder, 0, "field"},
    {"GET", "/decoders/{name}/fields", describe_fields, 0, "field"},
    {"PUT", "/decoders/{name}", create_decoder, ROUTE_WRITES, ""},
    {"POST", "/decoders/{name}/append", append_to_decoder, ROUTE_WRITES, ""},
    {"DELETE", "/decoders/{name}", drop_decoder, ROUTE_WRITES, ""},
    {0},
};
