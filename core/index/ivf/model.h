/* What training learns, and what is stored: centroids, codebooks and the measured search settings.
 * Codes follow from the model and the rows, and are kept in files of their own. */
#pragma once

#include <math.h>

#include "core/index/kmeans/centroids.h"
#include "core/vectors/vectors.h"

typedef enum { INDEX_IVF_FLAT, INDEX_IVF_PQ, INDEX_PQ } index_type;
enum { INDEX_MODEL_LAYOUT = 1 };

/* In the order of the enum. */
#define INDEX_TYPE_NAMES "ivf_flat ivf_pq pq"
const char *index_type_name(index_type type);

/* Stored as it is, and followed by the centroids and the codebooks as float32. */
typedef struct {
    uint64_t layout; /* of the stored form */
    uint64_t type, size, lists;
    uint64_t subvectors, bits; /* zero for ivf_flat */
    uint64_t seed, trained_points;
    uint64_t probes, rescore; /* for a limit of 10, as first tuned */
    double recall;
    double training_seconds; /* of the centroids and codebooks */
} index_facts;

typedef struct {
    index_facts facts;
    code_shape shape;
    centroid_set centroids;
    centroid_set codebooks; /* a part with too few distinct pieces repeats its first word */
} index_model;

static inline size_t ivf_usual_lists(size_t points) {
    return (size_t)ceil(sqrt((double)points));
}

/* The shape that the facts imply. */
code_shape index_code_shape(const index_facts *facts, distance d);

status index_model_write(task *t, const index_model *model, span *out);
/* The model borrows `bytes`, which must be aligned for floats. */
status index_model_read(task *t, const vector_spec *spec, span bytes, index_model *out);
