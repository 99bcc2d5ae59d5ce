/* What the routes work on. It is made before the first request and outlives the last. */
#pragma once

#include <stddef.h>

typedef struct services {
    struct catalog *collections;
    struct decoder_catalog *decoders;
    struct index_trainer *trainer;
    struct job_list *jobs;
    struct cluster *cluster;        /* NULL on a single machine */
    const char *folder;             /* the data folder; its tmp/ is emptied at start-up */
    size_t (*resident_bytes)(void); /* of the process, without mapped files */
} services;
