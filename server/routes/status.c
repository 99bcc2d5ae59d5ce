/* How the daemon is: health, probes and counters. */
#include "core/compute/compute.h"
#include "server/status/reports.h"

static status get_health(task *t, request *r) {
    compute_health health;
    compute_read_health(t->runtime->compute, &health);
    json_writer *w = reply_json(r);
    json_begin_object(w);
    json_put_string(json_name(w, "status"), health.degraded ? "degraded" : "ok");
    json_put_string(json_name(w, "backend"), health.on_gpu ? "gpu" : "cpu");
    json_put_string(json_name(w, "device"), health.device[0] ? health.device : NULL);
    json_put_string(json_name(w, "reason"), health.reason[0] ? health.reason : NULL);
    json_end_object(w);
    return STATUS_OK;
}

/* The daemon answers only once its data is loaded, so alive and ready are the same. */
static status answer_probe(task *t, request *r) {
    (void)t;
    buffer_append_text(reply_bytes(r, "text/plain; charset=utf-8"), "ok\n");
    return STATUS_OK;
}

const route status_routes[] = {
    {"GET", "/health", get_health, ROUTE_URGENT, NULL},
    {"GET", "/healthz", answer_probe, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {"GET", "/livez", answer_probe, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {"GET", "/readyz", answer_probe, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {"GET", "/stats", report_stats, ROUTE_URGENT, NULL},
    {"GET", "/metrics", report_metrics, ROUTE_URGENT, NULL},
    {0}};
