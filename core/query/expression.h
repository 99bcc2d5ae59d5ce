/* A formula: arithmetic on a point's scores in the inputs, and on its payload. */
#pragma once

#include "core/filter/filter.h"
#include "core/filter/region.h"

typedef enum {
    EXPRESSION_CONSTANT,
    EXPRESSION_SCORE,     /* in the input `index`; `value` if the point is not in it */
    EXPRESSION_CONDITION, /* 1 or 0. A formula numbers its conditions by `index`. */
    /* What the payload has at `key`, or else `fallback`. */
    EXPRESSION_NUMBER,
    EXPRESSION_DATETIME, /* in seconds since 1970 */
    EXPRESSION_DISTANCE, /* in metres, from `origin` to the nearest of the places */
    /* Of any number of operands. */
    EXPRESSION_SUM,
    EXPRESSION_PRODUCT,
    EXPRESSION_MAX,
    EXPRESSION_MIN,
    /* Of one. */
    EXPRESSION_FUNCTION,
    /* Of two. */
    EXPRESSION_QUOTIENT, /* `value` stands for a division by zero, unless it is NaN */
    EXPRESSION_POWER,
    /* From 1 where the two operands are equal, to `value` where they are `scale` apart. */
    EXPRESSION_LINEAR_DECAY,
    EXPRESSION_EXPONENTIAL_DECAY,
    EXPRESSION_GAUSSIAN_DECAY
} expression_kind;

typedef struct expression {
    expression_kind kind;
    const char *name; /* of the operation, for messages */
    struct expression *operands;
    size_t operand_count;
    double value, scale;
    size_t index;
    double (*function)(double);
    const filter *condition;
    const char *key;
    span fallback; /* JSON; empty if there is none */
    place origin;
} expression;
