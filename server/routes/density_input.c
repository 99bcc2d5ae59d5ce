#include "server/routes/density_input.h"

#include "core/base/limit.h"

enum { DEFAULT_MOVEMENT_VAR = 6 };

/* So that no sum of them overflows. */
static const double MOST_LOG_LIKELIHOOD = 1e100;

static status read_numbers(task *t, const array_body *body, const json *object, const char *key,
                           matrix *out) {
    return array_body_numbers(t, body, object, key, NUMBERS_DOUBLE, out);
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
static status read_positions(task *t, const array_body *body, const json *object, const char *key,
                             matrix *out) {
    status result = array_body_numbers(t, body, object, key, NUMBERS_DOUBLE_OR_GAP, out);
    const json *node = json_get(object, key);
    if (result != STATUS_INVALID || body->arrays || json_type_of(node) != JSON_ARRAY) {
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

status read_track(task *t, const array_body *body, track *out) {
    *out = (track){0};
    TRY(read_positions(t, body, body->root, "position", &out->positions));
    return read_numbers(t, body, body->root, "position_time", &out->times);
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

static status read_electrode(task *t, const array_body *body, const json *node, void *item) {
    electrode_recording *out = item;
    TRY(json_only_keys(t, node, "an electrode",
                       "mark_std n_features marks spike_times positions weights mean_rate"));
    TRY(read_numbers(t, body, node, "mark_std", &out->mark_std));
    TRY(read_numbers(t, body, node, "marks", &out->marks));
    TRY(read_numbers(t, body, node, "spike_times", &out->spike_times));
    TRY(read_positions(t, body, node, "positions", &out->positions));
    TRY(read_numbers(t, body, node, "weights", &out->weights));
    TRY(read_numbers(t, body, node, "mean_rate", &out->mean_rate));
    TRY(read_features(t, node, out));
    if (!json_get(node, "marks") && out->marks.columns == 0 && spike_count(out) > 0) {
        out->mark_std = (matrix){.kind = NUMBERS_DOUBLE}; /* a sorted unit */
    }
    return STATUS_OK;
}

static status read_spikes(task *t, const array_body *body, const json *node, const char *known,
                          decoding_spikes *out) {
    TRY(json_only_keys(t, node, "an electrode", known));
    TRY(read_numbers(t, body, node, "spike_times", &out->spike_times));
    TRY(read_positions(t, body, node, "positions", &out->positions));
    return read_numbers(t, body, node, "marks", &out->marks);
}

static status read_decoding_spikes(task *t, const array_body *body, const json *node, void *item) {
    return read_spikes(t, body, node, "spike_times marks", item);
}

static status read_local_spikes(task *t, const array_body *body, const json *node, void *item) {
    return read_spikes(t, body, node, "spike_times marks positions", item);
}

typedef struct {
    status (*read)(task *t, const array_body *body, const json *node, void *item);
    size_t item_bytes;
    size_t count; /* on entry, the least for an .npz */
    void *items;
} electrode_list;

/* An absent list has no items. */
static status read_electrodes(task *t, const array_body *body, electrode_list *out) {
    const json *list = json_get(body->root, "electrodes");
    const json *first = NULL;
    if (list) {
        TRY(json_expect(t, list, "electrodes", JSON_ARRAY));
        TRY(limit_check(t, LIMIT_BATCH, json_count(list)));
        TRY(json_children(t, list, &first));
    }
    out->count = max_size(json_count(list), body->arrays ? out->count : 0);
    if (!(out->items = task_allocate_zeroed(t, out->count, out->item_bytes))) {
        return STATUS_NO_MEMORY;
    }
    size_t index = 0;
    JSON_EACH (node, first) {
        status result = out->read(t, body, node, (char *)out->items + index * out->item_bytes);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", index);
        }
        index++;
    }
    return STATUS_OK;
}

status read_recording(task *t, const array_body *body, size_t electrodes, recording *out) {
    const json *root = body->root;
    TRY(json_only_keys(t, root, "the request",
                       "position_bin_centers position_std position position_time weights "
                       "max_jump max_spikes electrodes"));
    track path;
    electrode_list list = {read_electrode, sizeof *out->electrodes, .count = electrodes};
    TRY(read_track(t, body, &path));
    out->position = path.positions;
    out->position_time = path.times;
    TRY(read_numbers(t, body, root, "position_bin_centers", &out->bin_centers));
    TRY(read_numbers(t, body, root, "position_std", &out->position_std));
    TRY(read_numbers(t, body, root, "weights", &out->weights));
    TRY(read_numbers(t, body, root, "max_jump", &out->max_jump));
    TRY(read_numbers(t, body, root, "max_spikes", &out->max_spikes));
    if (number_or(&out->max_spikes, 0) != floor(number_or(&out->max_spikes, 0))) {
        return json_refuse(t, json_get(root, "max_spikes"), "max_spikes", "a whole number");
    }
    TRY(read_electrodes(t, body, &list));
    out->electrodes = list.items;
    out->electrode_count = list.count;
    return STATUS_OK;
}

status read_decoding_request(task *t, const array_body *body, size_t electrodes, bool is_local,
                             decoding_request *out) {
    const json *root = body->root;
    *out = (decoding_request){.has_rate_scale = json_get(root, "rate_scale") != NULL};
    electrode_list list = {is_local ? read_local_spikes : read_decoding_spikes,
                           sizeof *out->electrodes, .count = electrodes};
    TRY(read_intensity_options(t, root, &out->options));
    TRY(json_option_bool(t, root, "half_open", &out->half_open));
    TRY(read_numbers(t, body, root, "time_bin_edges", &out->time_bin_edges));
    TRY(read_electrodes(t, body, &list));
    out->electrodes = list.items;
    out->electrode_count = list.count;
    return STATUS_OK;
}

/* An empty one would pass for an absent one. */
static status read_probabilities(task *t, const array_body *body, const char *key, matrix *out) {
    TRY(read_numbers(t, body, body->root, key, out));
    if (out->rows == 0 && json_get(body->root, key)) {
        return fail(t, STATUS_INVALID, "%s: expected rows of probabilities, received none", key);
    }
    return STATUS_OK;
}

status read_posterior_request(task *t, const array_body *body, const decoder *d,
                              posterior_request *out) {
    *out = (posterior_request){.model.movement_var = DEFAULT_MOVEMENT_VAR, .smooth = true};
    markov_options *model = &out->model;
    model->centers = (matrix){NUMBERS_DOUBLE, d->bins.count, d->bins.axes, (void *)d->bin_centers};
    if (json_get(body->root, "movement") && json_get(body->root, "movement_var")) {
        return fail(t, STATUS_INVALID, "expected either movement or movement_var, received both");
    }
    TRY(json_option_bool(t, body->root, "smooth", &out->smooth));
    TRY(json_option_double(t, body->root, "movement_var", &model->movement_var));
    TRY(read_probabilities(t, body, "movement", &model->movement));
    TRY(read_probabilities(t, body, "state_transition", &model->state_transition));
    return read_probabilities(t, body, "prior", &model->prior);
}

/* Minus infinity is null in our own JSON, and is read as NaN. A true NaN is a mistake. */
status read_log_likelihood(task *t, const array_body *body, size_t bins, matrix *out) {
    const json *node = json_get(body->root, "log_likelihood");
    TRY(array_body_numbers(t, body, body->root, "log_likelihood", NUMBERS_DOUBLE_OR_GAP, out));
    TRY(shape_check(t, out, "log_likelihood", max_size(out->rows, 1), bins));
    span text = json_source(node);
    bool has_nan =
        body->arrays || (json_holds_non_finite(node) && memmem(text.data, text.size, "NaN", 3));
    double *values = out->data;
    for (size_t i = 0; i < out->rows * bins; i++) {
        if (values[i] <= MOST_LOG_LIKELIHOOD) {
            values[i] = values[i] < -MOST_LOG_LIKELIHOOD ? -INFINITY : values[i];
        } else if (isnan(values[i]) && !has_nan) {
            values[i] = -INFINITY;
        } else {
            return fail(t, STATUS_INVALID,
                        "log_likelihood: row %zu, column %zu: expected a number up to %g, or minus "
                        "infinity, received %g",
                        i / bins, i % bins, MOST_LOG_LIKELIHOOD, values[i]);
        }
    }
    return STATUS_OK;
}
