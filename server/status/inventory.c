/* Walks the catalogs. Whatever is dropped during the walk is left out. */
#include "server/status/inventory.h"

#include "core/collection/catalog.h"
#include "core/index/ivf/index.h"
#include "core/index/trainer.h"

static status list_indexes(task *t, const services *served, collection *c,
                           collection_stock *stock) {
    const snapshot *now = NULL;
    TRY(collection_snapshot(t, c, &now));
    TRY(TASK_NEW(t, stock->indexes, snapshot_field_count(now)));
    for (size_t i = 0; i < snapshot_field_count(now); i++) {
        const vector_field *field = snapshot_field_at(now, i);
        const vector_index *index = field->attachments[ATTACHMENT_INDEX];
        training_report training;
        trainer_report(served->trainer, (index_place){c, i}, &training);
        index_stock found = {.vector = field->spec.name, .state = "ready", .progress = 1};
        if (training.state != TRAINING_NONE) {
            found.type = index_type_name(training.facts.type);
            found.state = training.state == TRAINING_FAILED ? "failed" : "training";
            found.progress = training.share_done;
        } else if (index) {
            found.type = index_type_name(index->model.facts.type);
        } else {
            continue;
        }
        if (training.state == TRAINING_FAILED) {
            found.error = task_copy_text(t, span_of(training.failure));
            TRY(found.error ? STATUS_OK : STATUS_NO_MEMORY);
        }
        stock->indexes[stock->index_count++] = found;
    }
    return STATUS_OK;
}

static status measure_collection(task *t, const services *served, collection_stock *stock) {
    collection *c = NULL;
    const collection_usage *usage = &stock->usage;
    TRY(catalog_find(t, served->collections, stock->name, &c));
    TRY(collection_read_usage(t, c, &stock->usage));
    stock->host_bytes = usage->vector_bytes + usage->point_bytes + usage->payload_bytes +
                        usage->column_bytes + usage->attachment_bytes;
    return list_indexes(t, served, c, stock);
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
