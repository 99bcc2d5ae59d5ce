/* Prometheus's text format. A family is declared once, and its samples follow it. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/histogram.h"

typedef struct {
    buffer *out;
    const char *family;
} exposition;

/* Up to two labels; a NULL name ends them. */
typedef struct {
    struct {
        const char *name, *value;
    } pairs[2];
} labels;

/* Bucket bounds are powers of two, where the histogram's counts are exact. */
typedef struct {
    int lowest, highest; /* exponents */
} bucket_range;

void expose_family(exposition *e, const char *name, const char *type, const char *help);
void expose_sample(exposition *e, labels tags, double value);
/* Nothing for an empty histogram. */
void expose_histogram(exposition *e, labels tags, const histogram *h, bucket_range range);
/* A family of one sample without labels. A name that ends in _total is a counter. */
void expose_single(exposition *e, const char *name, const char *help, double value);
