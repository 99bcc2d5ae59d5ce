/* Walks the catalogs. Whatever is dropped during the walk is left out. */
#include "server/status/inventory.h"

#include "core/collection/catalog.h"

static status measure_collection(task *t, const services *served, collection_stock *stock) {
    collection *c = NULL;
    const collection_usage *usage = &stock->usage;
    TRY(catalog_find(t, served->collections, stock->name, &c));
    TRY(collection_read_usage(t, c, &stock->usage));
    stock->host_bytes = usage->vector_bytes + usage->point_bytes + usage->payload_bytes +
                        usage->column_bytes + usage->attachment_bytes;
    return STATUS_OK;
}

static status take_collections(task *t, const services *served, inventory *out) {
    catalog_entry *entries = NULL;
    size_t count = 0;
    TRY(catalog_list(t, served->collections, &entries, &count));
    TRY(TASK_NEW(t, out->collections, count));
    for (size_t i = 0; i < count; i++) {
        collection_stock stock = {.name = entries[i].name, .damage = entries[i].damage};
        status outcome = stock.damage ? STATUS_OK : measure_collection(t, served, &stock);
        if (outcome != STATUS_NOT_FOUND) {
            TRY(outcome);
            out->collections[out->collection_count++] = stock;
            out->damaged += stock.damage != NULL;
        }
    }
    return STATUS_OK;
}

status inventory_take(task *t, const services *served, inventory *out) {
    *out = (inventory){0};
    TRY(take_collections(t, served, out));
    TRY(decoder_catalog_list(t, served->decoders, &out->decoders, &out->decoder_count));
    for (size_t i = 0; i < out->decoder_count; i++) {
        out->damaged += out->decoders[i].damage != NULL;
    }
    return STATUS_OK;
}
