#include "server/status/choices.h"

#include <math.h>

static void put_milliseconds(document *d, cJSON *to, const char *name, double seconds,
                             bool is_known) {
    document_float(d, to, name, is_known ? (float)(seconds * 1e3) : NAN);
}

static void put_choice(document *d, cJSON *to, operation op, const operation_choice *choice) {
    put_milliseconds(d, to, "gpu_from_cpu_ms", choice->gpu_from_seconds,
                     !choice->is_disabled && isfinite(choice->gpu_from_seconds));
    if (operation_has_twins(op) && !choice->is_disabled) {
        const double *seconds = choice->twin_seconds;
        document_string(d, to, "kernel", twin_name(choice->twin));
        document_string(d, to, "reason", choice->reason);
        put_milliseconds(d, to, "tensor_ms", seconds[TWIN_TENSOR], seconds[TWIN_TENSOR] > 0);
        put_milliseconds(d, to, "plain_ms", seconds[TWIN_PLAIN], seconds[TWIN_PLAIN] > 0);
    }
}

void put_gpu_choices(document *d, const char *name, compute *c) {
    compute_health health;
    compute_read_health(c, &health);
    if (!health.device[0]) {
        document_raw(d, d->root, name, "null");
        return;
    }
    const compute_choices *choices = compute_choices_of(c);
    cJSON *to = document_object(d, d->root, name);
    put_milliseconds(d, to, "calibration_ms", choices->calibration_seconds, true);
    cJSON *operations = document_object(d, to, "operations");
    for (operation op = 0; op < OP_COUNT; op++) {
        put_choice(d, document_object(d, operations, operation_name(op)), op, &choices->of[op]);
    }
}
