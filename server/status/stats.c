/* GET /stats. */
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "server/http/traffic.h"
#include "server/status/choices.h"
#include "server/status/inventory.h"
#include "server/status/jobs.h"
#include "server/status/reports.h"

static double mean(double sum, uint64_t count) {
    return count ? sum / (double)count : 0;
}

static void put_times(document *d, cJSON *to, const histogram *seconds) {
    uint64_t count = histogram_count(seconds);
    document_u64(d, to, "count", count);
    document_float(d, to, "avg_ms", (float)(mean(histogram_sum(seconds), count) * 1e3));
    document_float(d, to, "p50_ms", (float)(histogram_quantile(seconds, 0.5) * 1e3));
    document_float(d, to, "p99_ms", (float)(histogram_quantile(seconds, 0.99) * 1e3));
}

/* A search is a query that a kernel answered; a call that answers many shares its time out. */
static void put_totals(document *d, cJSON *to, const operation_counters *operations,
                       const char *searches, const char *average) {
    double queries = 0;
    double seconds = 0;
    for (size_t op = 0; op < OP_COUNT; op++) {
        queries += histogram_sum(&operations[op].batch);
        seconds += histogram_sum(&operations[op].seconds);
    }
    uint64_t count = (uint64_t)(queries + 0.5);
    document_u64(d, to, searches, count);
    document_float(d, to, average, (float)(mean(seconds, count) * 1e3));
}

static void put_operation(document *d, cJSON *to, const operation_counters *counted) {
    double queries = histogram_sum(&counted->batch);
    put_times(d, to, &counted->seconds);
    document_float(d, to, "batch_size", (float)mean(queries, histogram_count(&counted->batch)));
}

static void put_compute(document *d, cJSON *to, const compute_counters *counters) {
    put_totals(d, to, counters->gpu, "gpu_searches", "avg_gpu_ms");
    put_totals(d, to, counters->cpu, "cpu_searches", "avg_cpu_ms");
    uint64_t fallbacks = 0;
    cJSON *reasons = document_object(d, to, "fallbacks");
    for (fallback_reason reason = 0; reason < FALLBACK_REASONS; reason++) {
        uint64_t count = counters->fallbacks[reason];
        document_u64(d, reasons, fallback_reason_name(reason), count);
        fallbacks += count;
    }
    document_u64(d, to, "cpu_fallbacks", fallbacks);
    document_u64(d, to, "gpu_evictions", counters->evictions);
    document_u64(d, to, "gpu_uploaded_bytes", counters->uploaded_bytes);

    cJSON *operations = document_object(d, to, "operations");
    for (operation op = 0; op < OP_COUNT; op++) {
        cJSON *both = document_object(d, operations, operation_name(op));
        put_operation(d, document_object(d, both, "gpu"), &counters->gpu[op]);
        put_operation(d, document_object(d, both, "cpu"), &counters->cpu[op]);
    }
}

static void put_traffic(document *d, cJSON *to, const traffic *load) {
    char name[160];
    document_float(d, to, "uptime_seconds", (float)(clock_seconds() - load->started));
    document_u64(d, to, "connections", load->connections);
    /* Less this request. */
    document_u64(d, to, "queue_depth", load->queue_depth - 1);
    document_u64(d, to, "abandoned_requests", load->abandoned);
    uint64_t requests = 0;
    cJSON *replies = document_object(d, to, "replies");
    for (unsigned code = 0; code < HTTP_CODES; code++) {
        uint64_t count = load->replies[code];
        if (count > 0) {
            snprintf(name, sizeof name, "%u", code);
            document_u64(d, replies, name, count);
            requests += count;
        }
    }
    document_u64(d, to, "requests", requests);
    cJSON *routes = document_object(d, to, "routes");
    for (size_t i = 0; i < load->endpoint_count; i++) {
        const endpoint *e = &load->endpoints[i];
        if (histogram_count(&e->seconds) > 0) {
            snprintf(name, sizeof name, "%s %s", e->route->method, e->route->path);
            put_times(d, document_object(d, routes, name), &e->seconds);
        }
    }
}

static void put_memory(document *d, cJSON *to, compute *c, const services *served,
                       const inventory *held) {
    compute_health health;
    compute_read_health(c, &health);
    document_u64(d, to, "host_limit", memory_limit());
    document_u64(d, to, "sqlite_bytes", database_memory_bytes());
    document_u64(d, to, "mapped_bytes", held->mapped_bytes);
    document_u64(d, to, "resident_bytes", served->resident_bytes());
    document_u64(d, to, "gpu_bytes", health.gpu_bytes);
    document_u64(d, to, "gpu_budget", health.gpu_budget);
}

static void put_index(document *d, cJSON *to, const index_stock *index) {
    document_string(d, to, "type", index->type);
    document_string(d, to, "state", index->state);
    document_float(d, to, "progress", (float)index->progress);
    if (index->error) {
        document_string(d, to, "error", index->error);
    }
}

static void put_collection(document *d, cJSON *to, const collection_stock *stock) {
    const collection_usage *usage = &stock->usage;
    if (stock->damage) {
        document_string(d, to, "damage", stock->damage);
    }
    document_u64(d, to, "points", usage->points);
    document_u64(d, to, "host_bytes", stock->host_bytes);
    document_u64(d, to, "gpu_bytes", usage->gpu_bytes);
    document_u64(d, to, "disk_bytes", usage->disk_bytes);
    document_u64(d, to, "mapped_bytes", usage->mapped_bytes);
    document_u64(d, to, "written_bytes", usage->written_bytes);
    document_u64(d, to, "segments", usage->segments);
    document_u64(d, to, "vector_bytes", usage->vector_bytes);
    document_u64(d, to, "point_bytes", usage->point_bytes);
    document_u64(d, to, "payload_bytes", usage->payload_bytes);
    document_u64(d, to, "column_bytes", usage->column_bytes);
    document_u64(d, to, "attachment_bytes", usage->attachment_bytes);
    document_u64(d, to, "dead_rows", usage->dead_rows);
    document_u64(d, to, "held_snapshots", usage->held_snapshots);
    document_u64(d, to, "importing_rows", usage->importing_rows);
    cJSON *indexes = document_object(d, to, "indexes");
    for (size_t i = 0; i < stock->index_count; i++) {
        put_index(d, document_object(d, indexes, stock->indexes[i].vector), &stock->indexes[i]);
    }
}

static void put_decoder(document *d, cJSON *to, const decoder_entry *entry) {
    if (entry->damage) {
        document_string(d, to, "damage", entry->damage);
    }
    document_u64(d, to, "host_bytes", entry->host_bytes);
    document_u64(d, to, "gpu_bytes", entry->gpu_bytes);
    document_u64(d, to, "disk_bytes", entry->disk_bytes);
}

/* There may be thousands, so each is a document of its own, freed before the next is built. */
static status put_inventory(task *t, json_writer *w, const inventory *held) {
    task_mark mark = task_take_mark(t);
    document *d = NULL;
    json_begin_object(json_name(w, "collections"));
    for (size_t i = 0; i < held->collection_count; i++) {
        TRY(document_create(t, &d));
        put_collection(d, d->root, &held->collections[i]);
        TRY(document_print(t, d, json_name(w, held->collections[i].name)));
        task_rewind(t, mark);
    }
    json_end_object(w);
    json_begin_object(json_name(w, "decoders"));
    for (size_t i = 0; i < held->decoder_count; i++) {
        TRY(document_create(t, &d));
        put_decoder(d, d->root, &held->decoders[i]);
        TRY(document_print(t, d, json_name(w, held->decoders[i].name)));
        task_rewind(t, mark);
    }
    json_end_object(w);
    return STATUS_OK;
}

status report_stats(task *t, request *r) {
    const services *served = request_services(r);
    compute *c = t->runtime->compute;
    inventory held;
    document *d = NULL;
    size_t host_bytes = memory_in_use(); /* before this report adds to it */
    TRY(inventory_take(t, served, &held));
    TRY(document_create(t, &d));
    put_compute(d, d->root, compute_read_counters(c));
    put_gpu_choices(d, "gpu_choices", c);
    put_traffic(d, d->root, request_traffic(r));
    cJSON *memory = document_object(d, d->root, "memory");
    document_u64(d, memory, "host_bytes", host_bytes);
    put_memory(d, memory, c, served, &held);
    job_list_put(served->jobs, d, document_array(d, d->root, "jobs"));
    json_writer *w = reply_json(r);
    TRY(document_print_open(t, d, w));
    TRY(put_inventory(t, w, &held));
    json_end_object(w);
    return STATUS_OK;
}
