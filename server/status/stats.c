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

static void put_times(json_writer *w, const histogram *seconds) {
    uint64_t count = histogram_count(seconds);
    json_put_u64(json_name(w, "count"), count);
    json_put_float(json_name(w, "avg_ms"), (float)(mean(histogram_sum(seconds), count) * 1e3));
    json_put_float(json_name(w, "p50_ms"), (float)(histogram_quantile(seconds, 0.5) * 1e3));
    json_put_float(json_name(w, "p99_ms"), (float)(histogram_quantile(seconds, 0.99) * 1e3));
}

/* A search is a query that a kernel answered; a call that answers many shares its time out. */
static void put_totals(json_writer *w, const operation_counters *operations, const char *searches,
                       const char *average) {
    double queries = 0;
    double seconds = 0;
    for (size_t op = 0; op < OP_COUNT; op++) {
        queries += histogram_sum(&operations[op].batch);
        seconds += histogram_sum(&operations[op].seconds);
    }
    uint64_t count = (uint64_t)(queries + 0.5);
    json_put_u64(json_name(w, searches), count);
    json_put_float(json_name(w, average), (float)(mean(seconds, count) * 1e3));
}

static void put_operation(json_writer *w, const operation_counters *counted) {
    double queries = histogram_sum(&counted->batch);
    json_begin_object(w);
    put_times(w, &counted->seconds);
    json_put_float(json_name(w, "batch_size"),
                   (float)mean(queries, histogram_count(&counted->batch)));
    json_end_object(w);
}

static void put_compute(json_writer *w, const compute_counters *counters) {
    put_totals(w, counters->gpu, "gpu_searches", "avg_gpu_ms");
    put_totals(w, counters->cpu, "cpu_searches", "avg_cpu_ms");
    uint64_t fallbacks = 0;
    json_begin_object(json_name(w, "fallbacks"));
    for (fallback_reason reason = 0; reason < FALLBACK_REASONS; reason++) {
        uint64_t count = counters->fallbacks[reason];
        json_put_u64(json_name(w, fallback_reason_name(reason)), count);
        fallbacks += count;
    }
    json_end_object(w);
    json_put_u64(json_name(w, "cpu_fallbacks"), fallbacks);
    json_put_u64(json_name(w, "gpu_evictions"), counters->evictions);
    json_put_u64(json_name(w, "gpu_uploaded_bytes"), counters->uploaded_bytes);

    json_begin_object(json_name(w, "operations"));
    for (operation op = 0; op < OP_COUNT; op++) {
        json_begin_object(json_name(w, operation_name(op)));
        put_operation(json_name(w, "gpu"), &counters->gpu[op]);
        put_operation(json_name(w, "cpu"), &counters->cpu[op]);
        json_end_object(w);
    }
    json_end_object(w);
}

static void put_traffic(json_writer *w, const traffic *load) {
    char name[160];
    json_put_float(json_name(w, "uptime_seconds"), (float)(clock_seconds() - load->started));
    json_put_u64(json_name(w, "connections"), load->connections);
    /* Less this request. */
    json_put_u64(json_name(w, "queue_depth"), load->queue_depth - 1);
    json_put_u64(json_name(w, "abandoned_requests"), load->abandoned);
    uint64_t requests = 0;
    json_begin_object(json_name(w, "replies"));
    for (unsigned code = 0; code < HTTP_CODES; code++) {
        uint64_t count = load->replies[code];
        if (count > 0) {
            snprintf(name, sizeof name, "%u", code);
            json_put_u64(json_name(w, name), count);
            requests += count;
        }
    }
    json_end_object(w);
    json_put_u64(json_name(w, "requests"), requests);
    json_begin_object(json_name(w, "routes"));
    for (size_t i = 0; i < load->endpoint_count; i++) {
        const endpoint *e = &load->endpoints[i];
        if (histogram_count(&e->seconds) > 0) {
            snprintf(name, sizeof name, "%s %s", e->route->method, e->route->path);
            json_begin_object(json_name(w, name));
            put_times(w, &e->seconds);
            json_end_object(w);
        }
    }
    json_end_object(w);
}

static void put_memory(json_writer *w, compute *c, const services *served, const inventory *held) {
    compute_health health;
    compute_read_health(c, &health);
    json_begin_object(w);
    json_put_u64(json_name(w, "host_bytes"), memory_in_use());
    json_put_u64(json_name(w, "host_limit"), memory_limit());
    json_put_u64(json_name(w, "sqlite_bytes"), database_memory_bytes());
    json_put_u64(json_name(w, "mapped_bytes"), held->mapped_bytes);
    json_put_u64(json_name(w, "resident_bytes"), served->resident_bytes());
    json_put_u64(json_name(w, "gpu_bytes"), health.gpu_bytes);
    json_put_u64(json_name(w, "gpu_budget"), health.gpu_budget);
    json_end_object(w);
}

static void put_index(json_writer *w, const index_stock *index) {
    json_begin_object(w);
    json_put_string(json_name(w, "type"), index->type);
    json_put_string(json_name(w, "state"), index->state);
    json_put_float(json_name(w, "progress"), (float)index->progress);
    if (index->error) {
        json_put_string(json_name(w, "error"), index->error);
    }
    json_end_object(w);
}

static void put_collection(json_writer *w, const collection_stock *stock) {
    const collection_usage *usage = &stock->usage;
    json_begin_object(w);
    if (stock->damage) {
        json_put_string(json_name(w, "damage"), stock->damage);
    }
    json_put_u64(json_name(w, "points"), usage->points);
    json_put_u64(json_name(w, "host_bytes"), stock->host_bytes);
    json_put_u64(json_name(w, "gpu_bytes"), usage->gpu_bytes);
    json_put_u64(json_name(w, "disk_bytes"), usage->disk_bytes);
    json_put_u64(json_name(w, "mapped_bytes"), usage->mapped_bytes);
    json_put_u64(json_name(w, "written_bytes"), usage->written_bytes);
    json_put_u64(json_name(w, "segments"), usage->segments);
    json_put_u64(json_name(w, "vector_bytes"), usage->vector_bytes);
    json_put_u64(json_name(w, "point_bytes"), usage->point_bytes);
    json_put_u64(json_name(w, "payload_bytes"), usage->payload_bytes);
    json_put_u64(json_name(w, "column_bytes"), usage->column_bytes);
    json_put_u64(json_name(w, "attachment_bytes"), usage->attachment_bytes);
    json_put_u64(json_name(w, "dead_rows"), usage->dead_rows);
    json_put_u64(json_name(w, "held_snapshots"), usage->held_snapshots);
    json_put_u64(json_name(w, "importing_rows"), usage->importing_rows);
    json_begin_object(json_name(w, "indexes"));
    for (size_t i = 0; i < stock->index_count; i++) {
        put_index(json_name(w, stock->indexes[i].vector), &stock->indexes[i]);
    }
    json_end_object(w);
    json_end_object(w);
}

static void put_decoder(json_writer *w, const decoder_entry *entry) {
    json_begin_object(w);
    if (entry->damage) {
        json_put_string(json_name(w, "damage"), entry->damage);
    }
    json_put_u64(json_name(w, "host_bytes"), entry->host_bytes);
    json_put_u64(json_name(w, "gpu_bytes"), entry->gpu_bytes);
    json_put_u64(json_name(w, "disk_bytes"), entry->disk_bytes);
    json_end_object(w);
}

status report_stats(task *t, request *r) {
    inventory held;
    TRY(inventory_take(t, request_services(r), &held));
    json_writer *w = reply_json(r);
    json_begin_object(w);
    put_compute(w, compute_read_counters(t->runtime->compute));
    put_gpu_choices(json_name(w, "gpu_choices"), t->runtime->compute);
    put_traffic(w, request_traffic(r));
    put_memory(json_name(w, "memory"), t->runtime->compute, request_services(r), &held);
    job_list_put(request_services(r)->jobs, json_name(w, "jobs"));
    json_begin_object(json_name(w, "collections"));
    for (size_t i = 0; i < held.collection_count; i++) {
        put_collection(json_name(w, held.collections[i].name), &held.collections[i]);
    }
    json_end_object(w);
    json_begin_object(json_name(w, "decoders"));
    for (size_t i = 0; i < held.decoder_count; i++) {
        put_decoder(json_name(w, held.decoders[i].name), &held.decoders[i]);
    }
    json_end_object(w);
    json_end_object(w);
    return STATUS_OK;
}
