/* Qdrant's naive relevance feedback, as the weights of a weighted sum. */
#pragma once

#include "core/base/task.h"

/* A point's score is a times its similarity to the target, and for each pair of examples
 * c * (better score - worse score)^b times how much more similar it is to the better one. */
typedef struct {
    double a, b, c;
} naive_feedback;

/* The target's weight, and then one for each example. */
status feedback_weights(task *t, naive_feedback strategy, const double *scores, size_t count,
                        const double **out);
