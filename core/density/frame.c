#include "core/density/frame.h"

#include <math.h>

#include "core/compute/crossovers.h"
#include "core/density/select.h"

static const double LEAST_BANDWIDTH = 1e-30;
static const double MOST_BANDWIDTH = 1e30;

status bandwidth_check(task *t, const matrix *bandwidth, const char *what, size_t axes) {
    size_t count = bandwidth->rows * bandwidth->columns;
    if (count != 1 && count != axes) {
        return fail(t, STATUS_INVALID,
                    "%s: expected one number, or %zu (one for each dimension), received %zu", what,
                    axes, count);
    }
    const double *values = bandwidth->data;
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] >= LEAST_BANDWIDTH && values[i] <= MOST_BANDWIDTH)) {
            return fail(t, STATUS_INVALID,
                        "%s[%zu]: expected a positive number from %g to %g, received %g", what, i,
                        LEAST_BANDWIDTH, MOST_BANDWIDTH, values[i]);
        }
    }
    return STATUS_OK;
}

void frame_set_bandwidth(frame *f, const matrix *bandwidth) {
    const double *values = bandwidth->data;
    bool is_shared = bandwidth->rows * bandwidth->columns == 1;
    f->log_height = 0;
    for (size_t axis = 0; axis < f->axes; axis++) {
        double width = values[is_shared ? 0 : axis];
        f->scale[axis] = sqrt(M_LOG2E / 2) / width;
        f->log_height -= log(width * sqrt(2 * M_PI));
    }
}

status frame_create(task *t, const matrix *bandwidth, size_t axes, double reach, frame *out) {
    *out = (frame){.axes = axes, .reach = reach};
    TRY(TASK_NEW(t, out->origin, axes));
    TRY(TASK_NEW(t, out->scale, axes));
    frame_set_bandwidth(out, bandwidth);
    return STATUS_OK;
}

void frame_centre(frame *f, const matrix *rows) {
    size_t count = min_size(rows->rows, FRAME_CENTRE_ROWS);
    for (size_t axis = 0; count > 0 && axis < f->axes; axis++) {
        keyed values[FRAME_CENTRE_ROWS];
        for (size_t i = 0; i < count; i++) {
            const double *row = matrix_row(rows, i * rows->rows / count);
            values[i] = (keyed){.key = row[axis]};
        }
        select_rank(values, count, count / 2);
        f->origin[axis] = values[count / 2].key;
    }
}

void frame_place(const frame *f, const double *values, double *out) {
    for (size_t axis = 0; axis < f->axes; axis++) {
        out[axis] = (values[axis] - f->origin[axis]) * f->scale[axis];
    }
}

status frame_check(task *t, const frame *f, const matrix *rows, const char *what) {
    double most = f->reach * sqrt(M_LOG2E / 2);
    for (size_t row = 0; row < rows->rows; row++) {
        const double *values = matrix_row(rows, row);
        for (size_t axis = 0; axis < f->axes; axis++) {
            if (fabs(values[axis]) * f->scale[axis] > most) {
                return fail(t, STATUS_INVALID,
                            "%s[%zu][%zu]: expected a number within %g bandwidths of zero, "
                            "received %g",
                            what, row, axis, f->reach, values[axis]);
            }
        }
    }
    return STATUS_OK;
}

status frame_place_rows(task *t, const frame *f, const matrix *rows, double **out) {
    TRY(TASK_RESERVE(t, *out, rows->rows * f->axes));
    for (size_t row = 0; row < rows->rows; row++) {
        frame_place(f, matrix_row(rows, row), *out + row * f->axes);
    }
    return STATUS_OK;
}

bool method_expands(kernel_method method, size_t axes, size_t queries) {
    bool pays =
        axes >= EXPANSION_AXES && queries >= EXPANSION_QUERIES && axes * queries >= EXPANSION_CELLS;
    return method == METHOD_GEMM || (method == METHOD_AUTO && pays);
}
