/* GET /metrics. */
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "core/cpu/cpu.h"
#include "server/http/traffic.h"
#include "server/status/exposition.h"
#include "server/status/inventory.h"
#include "server/status/nodes.h"
#include "server/status/reports.h"

/* From 31 microseconds to a minute, and from one query to 4,096. */
static const bucket_range time_buckets = {-15, 6};
static const bucket_range batch_buckets = {0, 12};

static labels label(const char *name, const char *value) {
    return (labels){{{name, value}}};
}

static labels operation_labels(operation op, const char *side) {
    return (labels){{{"operation", operation_name(op)}, {"backend", side}}};
}

static void expose_operations(exposition *e, const compute_counters *counters) {
    expose_family(e, "akin_operation_seconds", "histogram", "Time of a kernel call.");
    for (operation op = 0; op < OP_COUNT; op++) {
        expose_histogram(e, operation_labels(op, "gpu"), &counters->gpu[op].seconds, time_buckets);
        expose_histogram(e, operation_labels(op, "cpu"), &counters->cpu[op].seconds, time_buckets);
    }
    expose_family(e, "akin_operation_batch_size", "histogram", "Queries in a kernel call.");
    for (operation op = 0; op < OP_COUNT; op++) {
        expose_histogram(e, operation_labels(op, "gpu"), &counters->gpu[op].batch, batch_buckets);
        expose_histogram(e, operation_labels(op, "cpu"), &counters->cpu[op].batch, batch_buckets);
    }
    expose_family(e, "akin_cpu_fallbacks_total", "counter", "GPU attempts that failed.");
    for (fallback_reason reason = 0; reason < FALLBACK_REASONS; reason++) {
        expose_sample(e, label("reason", fallback_reason_name(reason)),
                      (double)counters->fallbacks[reason]);
    }
    expose_single(e, "akin_gpu_evictions_total", "Blocks dropped from the GPU to make room.",
                  (double)counters->evictions);
    expose_single(e, "akin_gpu_uploaded_bytes_total", "Data copied to the GPU.",
                  (double)counters->uploaded_bytes);
}

static void expose_process(exposition *e, const runtime *shared, const services *served) {
    compute_health health;
    compute_read_health(shared->compute, &health);
    expose_family(e, "akin_build_info", "gauge", "Always 1; the labels describe the daemon.");
    expose_sample(e, (labels){{{"version", AKIN_VERSION}, {"isa", isa_name(shared->isa)}}}, 1);
    expose_single(e, "akin_gpu_in_use", "1 while the GPU answers queries.", health.on_gpu);
    expose_single(e, "akin_degraded", "1 while the GPU is faulty or stuck.", health.degraded);
    expose_single(e, "akin_gpu_bytes", "Data resident on the GPU.", (double)health.gpu_bytes);
    expose_single(e, "akin_gpu_budget_bytes", "Most data that the GPU may hold.",
                  (double)health.gpu_budget);
    expose_single(e, "akin_memory_bytes", "Memory counted against max-memory.",
                  (double)memory_in_use());
    expose_single(e, "akin_memory_limit_bytes", "The setting max-memory.", (double)memory_limit());
    expose_single(e, "process_resident_memory_bytes", "Resident memory, as the kernel counts it.",
                  (double)served->resident_bytes());
}

static void expose_traffic(exposition *e, const traffic *load, const runtime *shared) {
    expose_single(e, "akin_uptime_seconds", "Time since the daemon began to serve.",
                  clock_seconds() - load->started);
    expose_single(e, "akin_connections", "Open connections.", (double)load->connections);
    expose_single(e, "akin_queue_depth", "Other requests running or waiting.",
                  (double)load->queue_depth - 1);
    expose_single(e, "akin_queue_limit", "The setting max-queue.",
                  (double)shared->limits[LIMIT_QUEUE]);
    expose_single(e, "akin_abandoned_requests_total", "Requests whose connection ended first.",
                  (double)load->abandoned);
    expose_family(e, "akin_replies_total", "counter", "Replies sent, by HTTP status.");
    for (unsigned code = 0; code < HTTP_CODES; code++) {
        /* An alert on a rate misses the first event of a series that was absent before. */
        bool is_alerted = code == 500 || code == 503 || code == 507;
        if (load->replies[code] > 0 || is_alerted) {
            char text[16];
            snprintf(text, sizeof text, "%u", code);
            expose_sample(e, label("code", text), (double)load->replies[code]);
        }
    }
    expose_family(e, "akin_request_seconds", "histogram", "Time from headers in to reply out.");
    for (size_t i = 0; i < load->endpoint_count; i++) {
        const endpoint *point = &load->endpoints[i];
        labels tags = {{{"method", point->route->method}, {"route", point->route->path}}};
        expose_histogram(e, tags, &point->seconds, time_buckets);
    }
}

/* A size_t that each entry of a list has. */
typedef struct {
    const char *name, *help;
    size_t offset;
} gauge;

static const gauge collection_gauges[] = {
    {"akin_collection_points", "Live points.", offsetof(collection_stock, usage.points)},
    {"akin_collection_host_bytes", "Host memory held.", offsetof(collection_stock, host_bytes)},
    {"akin_collection_gpu_bytes", "GPU memory held.", offsetof(collection_stock, usage.gpu_bytes)},
    {"akin_collection_disk_bytes", "Size on disk.", offsetof(collection_stock, usage.disk_bytes)},
    {"akin_collection_mapped_bytes", "Segments and index files that are mapped.",
     offsetof(collection_stock, usage.mapped_bytes)},
    {"akin_collection_segments", "Sealed segments.", offsetof(collection_stock, usage.segments)},
    {"akin_collection_dead_rows", "Rows that wait for compaction.",
     offsetof(collection_stock, usage.dead_rows)},
    {"akin_collection_held_snapshots", "Versions that are still being read.",
     offsetof(collection_stock, usage.held_snapshots)},
    {0}};

static const gauge decoder_gauges[] = {
    {"akin_decoder_host_bytes", "Host memory held.", offsetof(decoder_entry, host_bytes)},
    {"akin_decoder_gpu_bytes", "GPU memory held.", offsetof(decoder_entry, gpu_bytes)},
    {"akin_decoder_disk_bytes", "Size on disk.", offsetof(decoder_entry, disk_bytes)},
    {0}};

static double read_gauge(const gauge *g, const void *entry) {
    return (double)*(const size_t *)((const char *)entry + g->offset);
}

static void expose_inventory(exposition *e, const inventory *held) {
    for (const gauge *g = collection_gauges; g->name; g++) {
        expose_family(e, g->name, "gauge", g->help);
        for (size_t i = 0; i < held->collection_count; i++) {
            const collection_stock *entry = &held->collections[i];
            expose_sample(e, label("collection", entry->name), read_gauge(g, entry));
        }
    }
    for (const gauge *g = decoder_gauges; g->name; g++) {
        expose_family(e, g->name, "gauge", g->help);
        for (size_t i = 0; i < held->decoder_count; i++) {
            const decoder_entry *entry = &held->decoders[i];
            expose_sample(e, label("decoder", entry->name), read_gauge(g, entry));
        }
    }
    expose_single(e, "akin_damaged_files", "Collections and decoders that did not load.",
                  (double)held->damaged);
}

status report_metrics(task *t, request *r) {
    const json *options = NULL;
    bool is_anonymous = false;
    inventory held;
    TRY(request_parameters_json(t, r, &options));
    TRY(json_option_bool(t, options, "anonymize", &is_anonymous));
    TRY(inventory_take(t, request_services(r), &held));
    if (is_anonymous) {
        held.collection_count = held.decoder_count = 0;
    }
    cluster *cl = request_services(r)->cluster;
    cluster_report report;
    TRY(cl ? cluster_describe(t, cl, &report) : STATUS_OK);
    exposition e = {.out = reply_bytes(r, "text/plain; version=0.0.4; charset=utf-8")};
    expose_process(&e, t->runtime, request_services(r));
    expose_operations(&e, compute_read_counters(t->runtime->compute));
    expose_traffic(&e, request_traffic(r), t->runtime);
    expose_inventory(&e, &held);
    if (cl) {
        expose_cluster(&e, &report);
    }
    return STATUS_OK;
}
