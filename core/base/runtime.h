/* What all tasks of one daemon share. It is fixed before the first task starts. */
#pragma once

#include "core/base/common.h"

typedef enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } instruction_set;

enum { MOST_SHARDS = 256 };

typedef enum {
    LIMIT_BODY,        /* bytes in a request; imports and snapshot uploads are exempt */
    LIMIT_NESTING,     /* depth of JSON */
    LIMIT_DIMENSIONS,  /* values in a vector */
    LIMIT_BATCH,       /* points, queries or operations in a request */
    LIMIT_RESULTS,     /* queries x hits, where the hits are held in memory */
    LIMIT_REPLY,       /* bytes in a reply that is not streamed */
    LIMIT_CONNECTIONS, /* open at once */
    LIMIT_QUEUE,       /* requests running or waiting */
    LIMIT_SECONDS,     /* for one request; imports and snapshots are exempt */
    LIMIT_COUNT
} limit;

typedef struct {
    struct pool *pool;                   /* NULL runs parallel loops on the calling thread */
    struct compute *compute;             /* the dispatcher */
    const struct replicator *replicator; /* NULL unless writes go through a cluster's log */
    instruction_set isa;
    size_t limits[LIMIT_COUNT]; /* zero means no limit */
} runtime;
