#include "server/status/choices.h"

#include <math.h>

static void put_milliseconds(json_writer *w, double seconds, bool is_known) {
    if (is_known) {
        json_put_float(w, (float)(seconds * 1e3));
    } else {
        json_put_null(w);
    }
}

static void put_choice(json_writer *w, operation op, const operation_choice *choice) {
    json_begin_object(w);
    put_milliseconds(json_name(w, "gpu_from_cpu_ms"), choice->gpu_from_seconds,
                     !choice->is_disabled && isfinite(choice->gpu_from_seconds));
    if (operation_has_twins(op) && !choice->is_disabled) {
        const double *seconds = choice->twin_seconds;
        json_put_string(json_name(w, "kernel"), twin_name(choice->twin));
        json_put_string(json_name(w, "reason"), choice->reason);
        put_milliseconds(json_name(w, "tensor_ms"), seconds[TWIN_TENSOR], seconds[TWIN_TENSOR] > 0);
        put_milliseconds(json_name(w, "plain_ms"), seconds[TWIN_PLAIN], seconds[TWIN_PLAIN] > 0);
    }
    json_end_object(w);
}

void put_gpu_choices(json_writer *w, compute *c) {
    compute_health health;
    compute_read_health(c, &health);
    if (!health.device[0]) {
        json_put_null(w);
        return;
    }
    const compute_choices *choices = compute_choices_of(c);
    json_begin_object(w);
    put_milliseconds(json_name(w, "calibration_ms"), choices->calibration_seconds, true);
    json_begin_object(json_name(w, "operations"));
    for (operation op = 0; op < OP_COUNT; op++) {
        put_choice(json_name(w, operation_name(op)), op, &choices->of[op]);
    }
    json_end_object(w);
    json_end_object(w);
}
