/* What the routes work on. It is made before the first request and outlives the last. */
#pragma once

typedef struct services {
    struct catalog *collections;
    struct decoder_catalog *decoders;
    struct index_trainer *trainer;
    const char *folder; /* the data folder; its tmp/ is emptied at start-up */
} services;
