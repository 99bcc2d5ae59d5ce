#include "server/routes/density_input.h"

#include "core/base/limit.h"

status read_numbers(task *t, const json *object, const char *key, number_kind kind, matrix *out) {
    const json *node = json_get(object, key);
    *out = (matrix){.kind = kind};
    if (!node) {
        return STATUS_OK;
    }
    if (json_type_of(node) == JSON_NUMBER) {
        double *value = NULL;
        TRY(TASK_NEW(t, value, 1));
        *out = (matrix){kind, 1, 1, value};
        return json_as_double(t, node, key, value);
    }
    return json_as_matrix(t, node, key, kind, out);
}

status read_kernel_method(task *t, const json *options, kernel_method *out) {
    int choice = METHOD_AUTO;
    TRY(json_option_choice(t, options, "method", KERNEL_METHODS, &choice));
    *out = (kernel_method)choice;
    return STATUS_OK;
}

status read_intensity_options(task *t, const json *options, intensity_options *out) {
    *out = (intensity_options){.clamp = true, .rate_scale = 1};
    TRY(json_option_bool(t, options, "clamp", &out->clamp));
    TRY(json_option_double(t, options, "rate_scale", &out->rate_scale));
    if (!(out->rate_scale > 0 && out->rate_scale <= 1e30)) {
        return json_refuse(t, json_get(options, "rate_scale"), "rate_scale",
                           "a positive number up to 1e30");
    }
    return read_kernel_method(t, options, &out->method);
}

/* Beside rows of several numbers, a gap may be one null in place of a whole row. */
static status read_positions(task *t, const json *object, const char *key, matrix *out) {
    status result = read_numbers(t, object, key, NUMBERS_DOUBLE_OR_GAP, out);
    const json *node = json_get(object, key);
    if (result != STATUS_INVALID || json_type_of(node) != JSON_ARRAY) {
        return result;
    }
    const json *first = NULL;
    size_t columns = 0;
    TRY(json_children(t, node, &first));
    JSON_EACH (row, first) {
        columns = columns > 0 ? columns : json_count(row);
    }
    if (columns == 0 || columns > MOST_POSITION_AXES) {
        return result;
    }
    double *cells = NULL;
    TRY(TASK_RESERVE(t, cells, json_count(node) * columns));
    *out = (matrix){NUMBERS_DOUBLE_OR_GAP, 0, columns, cells};
    double gap[MOST_POSITION_AXES] = {NAN, NAN, NAN};
    JSON_EACH (row, first) {
        task_mark mark = task_take_mark(t);
        matrix values = {NUMBERS_DOUBLE_OR_GAP, 1, columns, gap};
        if (json_type_of(row) != JSON_NULL) {
            result = json_as_row(t, row, "row", NUMBERS_DOUBLE_OR_GAP, &values);
            result = result == STATUS_OK ? shape_check(t, &values, "row", 1, columns) : result;
            if (result != STATUS_OK) {
                return fail_within(t, result, "%s[%zu]", key, out->rows);
            }
        }
        memcpy(matrix_row(out, out->rows++), values.data, columns * sizeof *cells);
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status read_track(task *t, const json *body, track *out) {
    *out = (track){0};
    TRY(read_positions(t, body, "position", &out->positions));
    return read_numbers(t, body, "position_time", NUMBERS_DOUBLE, &out->times);
}

static status read_features(task *t, const json *node, electrode_recording *out) {
    size_t features = out->marks.columns;
    if (out->marks.rows == 0 && out->mark_std.rows > 1) {
        features = out->mark_std.rows;
    }
    TRY(json_option_size(t, node, "n_features", &features));
    if (out->marks.rows > 0 && features != out->marks.columns) {
        return fail(t, STATUS_INVALID, "marks: expected rows of n_features, %zu, received %zu",
                    features, out->marks.columns);
    }
    out->marks.columns = features;
    return STATUS_OK;
}

static status read_electrode(task *t, const json *node, void *item) {
    electrode_recording *out = item;
    TRY(json_only_keys(t, node, "an electrode",
                       "mark_std n_features marks spike_times positions mean_rate"));
    TRY(read_numbers(t, node, "mark_std", NUMBERS_DOUBLE, &out->mark_std));
    TRY(read_numbers(t, node, "marks", NUMBERS_DOUBLE, &out->marks));
    TRY(read_numbers(t, node, "spike_times", NUMBERS_DOUBLE, &out->spike_times));
    TRY(read_positions(t, node, "positions", &out->positions));
    TRY(read_numbers(t, node, "mean_rate", NUMBERS_DOUBLE, &out->mean_rate));
    return read_features(t, node, out);
}

static status read_decoding_spikes(task *t, const json *node, void *item) {
    decoding_spikes *out = item;
    TRY(json_only_keys(t, node, "an electrode", "spike_times marks"));
    TRY(read_numbers(t, node, "spike_times", NUMBERS_DOUBLE, &out->spike_times));
    return read_numbers(t, node, "marks", NUMBERS_DOUBLE, &out->marks);
}

typedef status electrode_reader(task *t, const json *node, void *item);

/* An absent list has no items. */
static status read_electrodes(task *t, const json *body, electrode_reader *read, size_t item_bytes,
                              void **items, size_t *count) {
    const json *list = json_get(body, "electrodes");
    const json *first = NULL;
    *count = 0;
    if (!list) {
        return STATUS_OK;
    }
    TRY(json_expect(t, list, "electrodes", JSON_ARRAY));
    TRY(limit_check(t, LIMIT_BATCH, json_count(list)));
    TRY(json_children(t, list, &first));
    *items = task_allocate_zeroed(t, json_count(list), item_bytes);
    if (!*items) {
        return STATUS_NO_MEMORY;
    }
    JSON_EACH (node, first) {
        status result = read(t, node, (char *)*items + *count * item_bytes);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", *count);
        }
        ++*count;
    }
    return STATUS_OK;
}

status read_recording(task *t, const json *body, recording *out) {
    TRY(json_only_keys(t, body, "the request",
                       "position_bin_centers position_std position position_time weights "
                       "electrodes"));
    track path;
    void *electrodes = NULL;
    TRY(read_track(t, body, &path));
    out->position = path.positions;
    out->position_time = path.times;
    TRY(read_numbers(t, body, "position_bin_centers", NUMBERS_DOUBLE, &out->bin_centers));
    TRY(read_numbers(t, body, "position_std", NUMBERS_DOUBLE, &out->position_std));
    TRY(read_numbers(t, body, "weights", NUMBERS_DOUBLE, &out->weights));
    TRY(read_electrodes(t, body, read_electrode, sizeof *out->electrodes, &electrodes,
                        &out->electrode_count));
    out->electrodes = electrodes;
    return STATUS_OK;
}

status read_decoding_request(task *t, const json *body, decoding_request *out) {
    *out = (decoding_request){.has_rate_scale = json_get(body, "rate_scale") != NULL};
    void *electrodes = NULL;
    TRY(read_intensity_options(t, body, &out->options));
    TRY(json_option_bool(t, body, "half_open", &out->half_open));
    TRY(read_numbers(t, body, "time_bin_edges", NUMBERS_DOUBLE, &out->time_bin_edges));
    TRY(read_electrodes(t, body, read_decoding_spikes, sizeof *out->electrodes, &electrodes,
                        &out->electrode_count));
    out->electrodes = electrodes;
    return STATUS_OK;
}
