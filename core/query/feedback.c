#include "core/query/feedback.h"

#include <math.h>

status feedback_weights(task *t, naive_feedback strategy, const double *scores, size_t count,
                        const double **out) {
    double *weights = NULL;
    TRY(TASK_NEW(t, weights, count + 1));
    weights[0] = strategy.a;
    for (size_t better = 0; better < count; better++) {
        TRY(task_check(t));
        for (size_t worse = 0; worse < count; worse++) {
            double confidence = scores[better] - scores[worse];
            double pull = confidence > 0 ? strategy.c * pow(confidence, strategy.b) : 0;
            if (!isfinite(pull)) {
                return fail(t, STATUS_INVALID, "feedback: %g * %g^%g is not a finite number",
                            strategy.c, confidence, strategy.b);
            }
            weights[1 + better] += pull;
            weights[1 + worse] -= pull;
        }
    }
    *out = weights;
    return STATUS_OK;
}
