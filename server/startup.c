/* Opens the runtime and the stored data, and says in the log what it found. */
#include "server/startup.h"

#include "config/machine.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/cluster/cluster.h"
#include "core/collection/catalog.h"
#include "core/collection/trainer.h"
#include "core/compute/compute.h"
#include "core/cpu/blas.h"
#include "core/cpu/cpu.h"
#include "core/decoder/catalog.h"
#include "core/forest/features.h"
#include "core/voicing/set.h"
#include "server/status/inventory.h"
#include "server/status/jobs.h"

enum {
    /* Stacks, sockets and the libraries' own memory, which the memory limit does not count. */
    UNCOUNTED_BYTES = 96 << 20,
    /* Data files, uploads and refused connections. */
    OTHER_DESCRIPTORS = 1024
};

static double mebibytes(size_t bytes) {
    return (double)bytes / (1 << 20);
}

static void limit_memory(const settings *s) {
    size_t all = machine_memory();
    size_t margin = min_size(all / 8 + UNCOUNTED_BYTES, all / 2);
    memory_set_limit(s->max_memory ? s->max_memory : all - margin);
}

/* Connections must not take the descriptors that a write needs. */
static void limit_connections(size_t *connections) {
    size_t descriptors = machine_claim_descriptors();
    size_t most = descriptors - min_size(OTHER_DESCRIPTORS, descriptors / 2);
    if (*connections > most) {
        log_write(LOG_WARNING, "max-connections is lowered to %zu, as only %zu files may be open",
                  most, descriptors);
    }
    *connections = *connections ? min_size(*connections, most) : most;
}

static void release_pool(void *p) {
    pool_destroy(p);
}

static void release_compute(void *c) {
    compute_close(c);
}

status startup_runtime(task *t, const settings *s, runtime *out) {
    limit_memory(s);
    database_count_memory();
    memcpy(out->limits, s->limits, sizeof out->limits);
    limit_connections(&out->limits[LIMIT_CONNECTIONS]);
    out->isa = s->instruction_set == ISA_COUNT ? isa_best() : (instruction_set)s->instruction_set;
    if (!isa_is_usable(out->isa)) {
        return fail(t, STATUS_INVALID, "instruction-set: this processor cannot run %s; it runs %s",
                    isa_name(out->isa), isa_name(isa_best()));
    }
    TRY(blas_prepare(t));
    TRY(pool_create(t, s->threads ? s->threads : machine_processors(), &out->pool));
    TRY(task_defer(t, release_pool, out->pool));
    compute_options options = {.backend = (backend_choice)s->backend,
                               .module = s->gpu_module,
                               .gpu_budget = s->gpu_memory,
                               .stuck_seconds = s->gpu_stuck_seconds};
    TRY(compute_open(t, &options, &out->compute));
    return task_defer(t, release_compute, out->compute);
}

static void release_collections(void *collections) {
    catalog_close(collections);
}

static void release_decoders(void *decoders) {
    decoder_catalog_close(decoders);
}

static void release_trainer(void *trainer) {
    trainer_destroy(trainer);
}

static void close_trainer(void *trainer) {
    trainer_close(trainer);
}

static status join_cluster(task *t, const settings *s, runtime *shared, catalog_options *catalogs,
                           cluster **out) {
    cluster_options options = {.name = s->cluster_name,
                               .node = s->node,
                               .folder = s->data,
                               .shard = {(uint32_t)s->shard, (uint32_t)s->shards},
                               .access = {s->cluster, s->cluster_user, s->cluster_password,
                                          s->cluster_credentials, s->cluster_ca, s->cluster_cert,
                                          s->cluster_key, s->allow_plain_cluster},
                               .log_bytes = s->cluster_log_size,
                               .absence_seconds = s->cluster_absence_seconds};
    return cluster_join(t, &options, shared, catalogs, out);
}

static catalog_options catalog_options_of(const char *folder) {
    return (catalog_options){.folder = folder,
                             .attachments = {[ATTACHMENT_MODEL] = &forest_model_attachment,
                                             [ATTACHMENT_VOICINGS] = &voicing_set_attachment,
                                             [ATTACHMENT_INDEX] = &vector_index_attachment}};
}

status startup_open_folder(task *t, const char *folder, services *out) {
    catalog_options options = catalog_options_of(folder);
    *out = (services){.folder = folder};
    TRY(catalog_open(t, &options, &out->collections));
    TRY(task_defer(t, release_collections, out->collections));
    TRY(decoder_catalog_open(t, &(decoder_catalog_options){.folder = folder}, &out->decoders));
    return task_defer(t, release_decoders, out->decoders);
}

status startup_services(task *t, const settings *s, runtime *shared, services *out) {
    catalog_options options = catalog_options_of(s->data);
    TRY(s->cluster ? join_cluster(t, s, shared, &options, &out->cluster)
                   : cluster_refuse_folder(t, s->data));
    out->folder = s->data;
    out->resident_bytes = machine_resident_bytes;
    TRY(job_list_create(t, &out->jobs));
    TRY(trainer_create(t, s->auto_index, &options.indexing));
    out->trainer = options.indexing.trainer;
    TRY(task_defer(t, release_trainer, out->trainer));
    TRY(catalog_open(t, &options, &out->collections));
    TRY(task_defer(t, release_collections, out->collections));
    trainer_open(out->trainer, out->collections);
    TRY(task_defer(t, close_trainer, out->trainer));
    TRY(decoder_catalog_open(t, &(decoder_catalog_options){s->data, s->decoder_cache},
                             &out->decoders));
    TRY(task_defer(t, release_decoders, out->decoders));
    return out->cluster
               ? cluster_start(t, out->cluster,
                               (cluster_data){out->collections, out->decoders, out->trainer})
               : STATUS_OK;
}

void startup_log_runtime(const task *t) {
    compute_health health;
    compute_read_health(t->runtime->compute, &health);
    if (health.on_gpu) {
        log_write(LOG_INFO, "back end: gpu (%s, %.0f MiB for data)", health.device,
                  mebibytes(health.gpu_budget));
    } else {
        log_write(health.degraded ? LOG_WARNING : LOG_INFO, "back end: cpu (%s)", health.reason);
    }
    log_write(LOG_INFO, "instruction set: %s; %zu threads; BLAS core: %s; memory limit: %.0f MiB",
              isa_name(t->runtime->isa), parallel_width(t), blas_core_name(),
              mebibytes(memory_limit()));
}

status startup_log_data(task *t, const services *served) {
    task_mark mark = task_take_mark(t);
    inventory held;
    TRY(inventory_take(t, served, &held));
    for (size_t i = 0; i < held.collection_count; i++) {
        const collection_stock *c = &held.collections[i];
        if (!c->damage) {
            log_write(LOG_INFO, "collection %s: %zu points, %.1f MiB resident, %.1f MiB on the GPU",
                      c->name, c->usage.points, mebibytes(c->host_bytes),
                      mebibytes(c->usage.gpu_bytes));
        }
    }
    for (size_t i = 0; i < held.decoder_count; i++) {
        const decoder_entry *d = &held.decoders[i];
        if (!d->damage) {
            log_write(LOG_INFO, "decoder %s: %.1f MiB resident, %.1f MiB on the GPU", d->name,
                      mebibytes(d->host_bytes), mebibytes(d->gpu_bytes));
        }
    }
    log_write(LOG_INFO,
              "data folder %s: %zu collections, %zu decoders, %zu damaged; %.1f MiB in all",
              served->folder, held.collection_count, held.decoder_count, held.damaged,
              mebibytes(memory_in_use()));
    task_rewind(t, mark);
    return STATUS_OK;
}
