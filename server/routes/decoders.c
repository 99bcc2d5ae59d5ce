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

static status describe_decoder(task *t, request *r) {
    const decoder *d = NULL;
    TRY(decoder_catalog_find(t, request_services(r)->decoders, request_path_part(r, "name"), &d));
    size_t count = d->electrode_count;
    uint64_t *features = NULL;
    uint64_t *spikes = NULL;
    double *rates = NULL;
    double *ground = NULL;
    TRY(TASK_RESERVE(t, features, count));
    TRY(TASK_RESERVE(t, spikes, count));
    TRY(TASK_RESERVE(t, rates, count));
    TRY(decoder_summed_ground(t, d, 1, &ground));
    for (size_t e = 0; e < count; e++) {
        features[e] = d->electrodes[e].marks.axes;
        spikes[e] = d->electrodes[e].spikes.count;
        rates[e] = d->electrodes[e].mean_rate;
    }
    size_t bins = d->bins.count;
    reply_array arrays[] = {
        {"n_electrodes", ARRAY_U64, .data = &(uint64_t){count}},
        {"n_position_bins", ARRAY_U64, .data = &(uint64_t){bins}},
        {"n_position_dimensions", ARRAY_U64, .data = &(uint64_t){d->bins.axes}},
        {"n_position_samples", ARRAY_U64, .data = &(uint64_t){d->samples.count}},
        {"sampling_interval", ARRAY_DOUBLE,
         .data = &(double){d->sample_interval > 0 ? d->sample_interval : NAN}},
        {"n_features", ARRAY_U64, 1, count, .data = features},
        {"n_encoding_spikes", ARRAY_U64, 1, count, .data = spikes},
        {"mean_rates", ARRAY_DOUBLE, 1, count, .data = rates},
        {"occupancy", ARRAY_DOUBLE, 1, bins, .data = d->occupancy, .is_main = true},
        {"summed_ground_process_intensity", ARRAY_DOUBLE, 1, bins, .data = ground},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

typedef status decoder_write(task *t, decoder_catalog *cat, const char *name,
                             const recording *input);

static status write_recording(task *t, request *r, decoder_write *write) {
    const json *body = NULL;
    recording input;
    TRY(request_json(t, r, &body));
    TRY(read_recording(t, body, &input));
    TRY(write(t, request_services(r)->decoders, request_path_part(r, "name"), &input));
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status create_decoder(task *t, request *r) {
    return write_recording(t, r, decoder_catalog_create);
}

static status append_to_decoder(task *t, request *r) {
    return write_recording(t, r, decoder_catalog_append);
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
    {"PUT", "/decoders/{name}", create_decoder, ROUTE_WRITES, ""},
    {"POST", "/decoders/{name}/append", append_to_decoder, ROUTE_WRITES, ""},
    {"DELETE", "/decoders/{name}", drop_decoder, ROUTE_WRITES, ""},
    {0},
};
