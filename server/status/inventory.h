/* What the daemon holds, for /stats, /metrics and the start-up log. */
#pragma once

#include "core/collection/collection.h"
#include "core/decoder/catalog.h"
#include "server/services.h"

/* As the vector-index route reports it. */
typedef struct {
    const char *vector, *type, *state;
    const char *error; /* why its training failed; else NULL */
    double progress;
} index_stock;

typedef struct {
    const char *name;
    const char *damage; /* NULL if none has been met */
    collection_usage usage;
    size_t host_bytes;
    index_stock *indexes;
    size_t index_count;
} collection_stock;

typedef struct {
    collection_stock *collections;
    size_t collection_count;
    decoder_entry *decoders;
    size_t decoder_count;
    size_t damaged, mapped_bytes;
} inventory;

status inventory_take(task *t, const services *served, inventory *out);
