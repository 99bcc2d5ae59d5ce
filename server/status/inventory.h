/* What the daemon holds, for /stats, /metrics and the start-up log. */
#pragma once

#include "core/collection/collection.h"
#include "core/density/decoder_catalog.h"
#include "server/services.h"

typedef struct {
    const char *name;
    const char *damage; /* why it did not load; else NULL */
    collection_usage usage;
    size_t host_bytes;
} collection_stock;

typedef struct {
    collection_stock *collections;
    size_t collection_count;
    decoder_entry *decoders;
    size_t decoder_count;
    size_t damaged;
} inventory;

status inventory_take(task *t, const services *served, inventory *out);
