/* Walks the catalogs, and loads nothing. */
#include "server/status/inventory.h"

#include "core/collection/trainer.h"

/* A training hides the index that it will replace. */
static status list_indexes(task *t, const services *served, collection *c,
                           collection_stock *stock) {
    const collection_usage *usage = &stock->usage;
    listed_training *trainings = NULL;
    size_t count = 0;
    TRY(trainer_list(t, served->trainer, c, &trainings, &count));
    TRY(TASK_NEW(t, stock->indexes, usage->index_count + count));
    for (const listed_training *one = trainings; one < trainings + count; one++) {
        bool has_failed = one->report.state == TRAINING_FAILED;
        stock->indexes[stock->index_count++] = (index_stock){
            one->vector, one->report.description.type, has_failed ? "failed" : "training",
            has_failed ? one->report.failure : NULL, one->report.share_done};
    }
    for (const index_summary *index = usage->indexes; index < usage->indexes + usage->index_count;
         index++) {
        size_t at = 0;
        while (at < count && strcmp(trainings[at].vector, index->vector) != 0) {
            at++;
        }
        if (at == count) {
            stock->indexes[stock->index_count++] =
                (index_stock){index->vector, index->type, "ready", NULL, 1};
        }
    }
    return STATUS_OK;
}

static status measure_collection(task *t, const services *served, collection *c,
                                 collection_stock *stock) {
    const collection_usage *usage = &stock->usage;
    TRY(collection_read_usage(t, c, &stock->usage));
    stock->damage = usage->damage;
    stock->host_bytes = usage->vector_bytes + usage->point_bytes + usage->payload_bytes +
                        usage->column_bytes + usage->attachment_bytes;
    return list_indexes(t, served, c, stock);
}

static status take_collections(task *t, const services *served, inventory *out) {
    catalog_entry *entries = NULL;
    TRY(catalog_list(t, served->collections, &entries, &out->collection_count));
    TRY(TASK_NEW(t, out->collections, out->collection_count));
    for (size_t i = 0; i < out->collection_count; i++) {
        collection_stock *stock = &out->collections[i];
        *stock = (collection_stock){.name = entries[i].name, .damage = entries[i].damage};
        TRY(stock->damage ? STATUS_OK
                          : measure_collection(t, served, entries[i].collection, stock));
        out->damaged += stock->damage != NULL;
        out->mapped_bytes += stock->usage.mapped_bytes;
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
