/* Gaussian kernels and densities over a collection's points. */
#include "core/compute/compute.h"
#include "core/density/row_density.h"
#include "core/query/points.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/density_input.h"
#include "server/routes/target.h"

#define KERNEL_OPTIONS "using filter bandwidth method"
#define DENSITY_OPTIONS KERNEL_OPTIONS " weight_key"

typedef struct {
    target aim;
    const json *options;
    row_samples samples;
    double *queries;
    size_t query_count;
} density_request;

static status open_request(task *t, request *r, const char *known, density_request *out) {
    *out = (density_request){0};
    TRY(target_open(t, r, &out->aim));
    TRY(matrix_request_options(t, r, known, &out->options));
    TRY(target_select(t, &out->aim, out->options));
    distance d = out->aim.field->spec.distance;
    if (d != DISTANCE_EUCLID && d != DISTANCE_DOT) {
        return fail(t, STATUS_INVALID,
                    "a density needs the distance Euclid or Dot, and this vector's is %s",
                    distance_name(d));
    }
    out->samples = (row_samples){out->aim.field, .mask = out->aim.mask};
    return read_kernel_method(t, out->options, &out->samples.method);
}

/* Once the samples are chosen. */
static status read_queries(task *t, request *r, density_request *wanted) {
    matrix bandwidth;
    matrix queries;
    TRY(array_body_numbers(t, &(array_body){0}, wanted->options, "bandwidth", NUMBERS_DOUBLE,
                           &bandwidth));
    TRY(row_samples_frame(t, &bandwidth, &wanted->samples));
    const frame *f = &wanted->samples.frame;
    TRY(matrix_request_queries(t, r, wanted->options, NUMBERS_DOUBLE, f->axes, &queries));
    TRY(frame_check(t, f, &queries, "queries"));
    wanted->query_count = queries.rows;
    return frame_place_rows(t, f, &queries, &wanted->queries);
}

static status answer_density(task *t, request *r) {
    density_request wanted;
    double *densities = NULL;
    TRY(open_request(t, r, DENSITY_OPTIONS, &wanted));
    TRY(json_option_string(t, wanted.options, "weight_key", &wanted.samples.weight_key));
    TRY(row_samples_choose(t, &wanted.samples));
    TRY(read_queries(t, r, &wanted));
    TRY(TASK_RESERVE(t, densities, wanted.query_count));
    TRY(row_log_densities(t, &wanted.samples, wanted.queries, wanted.query_count, densities));
    reply_array array = {"log_density",      ARRAY_DOUBLE,      1,
                         wanted.query_count, .data = densities, .is_main = true};
    return reply_arrays(t, r, &array, 1);
}

static status fill_kernels(task *t, void *context, size_t first, size_t count, void *out) {
    const density_request *wanted = context;
    return row_log_kernels(t, &wanted->samples,
                           wanted->queries + first * wanted->samples.frame.axes, count, out);
}

static status choose_by_id(task *t, density_request *wanted, point_id **ids) {
    const snapshot *s = wanted->aim.snapshot;
    point_list listed;
    uint32_t *rows = NULL;
    TRY(points_with_vector(t, s, wanted->aim.field, wanted->aim.filter, &listed));
    TRY(TASK_RESERVE(t, rows, listed.count));
    TRY(TASK_RESERVE(t, *ids, listed.count));
    for (size_t i = 0; i < listed.count; i++) {
        rows[i] = snapshot_row_of_slot(s, wanted->aim.field, listed.points[i].slot);
        (*ids)[i] = snapshot_point_id(s, listed.points[i].slot);
    }
    wanted->samples.rows = rows;
    wanted->samples.count = listed.count;
    return STATUS_OK;
}

static status answer_kernel(task *t, request *r) {
    density_request wanted;
    point_id *ids = NULL;
    TRY(open_request(t, r, KERNEL_OPTIONS, &wanted));
    TRY(choose_by_id(t, &wanted, &ids));
    TRY(read_queries(t, r, &wanted));
    TRY(wanted.query_count == 0 ? compute_nothing(t) : STATUS_OK);
    reply_array arrays[] = {
        {"ids", ARRAY_POINT_ID, 1, wanted.samples.count, .data = ids},
        {"log_kernel", ARRAY_FLOAT, 2, wanted.query_count, wanted.samples.count,
         .fill = fill_kernels, .context = &wanted, .is_main = true},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

const route density_routes[] = {
    {"POST", "/collections/{name}/density", answer_density, 0, DENSITY_OPTIONS " field"},
    {"POST", "/collections/{name}/density/kernel", answer_kernel, 0, KERNEL_OPTIONS " field"},
    {0},
};
