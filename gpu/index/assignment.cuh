/* Finding each row's nearest centroid, with everything on the device. */
#pragma once

#include "gpu/blocks.cuh"

#define LLOYD_SHARED static inline __host__ __device__
#include "core/compute/operations/lloyd.h"

/* A row_source as kernels see it. */
struct source_rows {
    row_source source;
    const void *const *blocks;
    size_t width;

    __device__ const float *at(size_t row) const {
        if (!source.is_numbered) {
            return static_cast<const float *>(blocks[0]) + row * width;
        }
        size_t number = static_cast<const uint32_t *>(blocks[0])[row];
        size_t chunk = number >> source.chunk_shift;
        return static_cast<const float *>(blocks[1 + chunk]) +
               (number - (chunk << source.chunk_shift)) * width;
    }
};

struct assignment {
    centroid_shape shape;
    source_rows source;
    size_t first_row, rows;
    float *table;
    double *means;
    uint32_t *labels;
    size_t label_stride; /* from one part to the next */
    /* Or null. Once an iteration has stopped, the kernels queued behind it do nothing. */
    lloyd_outcome *outcome;
    /* If not null, the FP32 kernel takes only these rows, which count from `first_row`. */
    uint32_t *doubtful;
    unsigned *doubtful_count;

    __device__ bool is_stopped() const {
        return outcome && outcome->stage != LLOYD_GOING;
    }
};

/* Either twin gives the same labels. */
status queue_assignment(task *t, const kernel_call *call, const assignment &job);
status queue_plain_assignment(task *t, stream *s, const assignment &job);
status queue_tensor_assignment(task *t, stream *s, const assignment &job);

/* The squared distances to the labelled centroids, which are parts x room x size. */
status queue_distances(task *t, stream *s, const assignment &job, const float *centroids,
                       size_t room, float *distances);
