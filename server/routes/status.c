/* How the daemon is: health, probes and counters. */
#include "core/cluster/cluster.h"
#include "server/status/reports.h"

static status answer_probe(task *t, request *r) {
    (void)t;
    buffer_append_text(reply_bytes(r, "text/plain; charset=utf-8"), "ok\n");
    return STATUS_OK;
}

/* The daemon answers only once its data is loaded, so on one machine alive and ready are the same.
 */
static status answer_readiness(task *t, request *r) {
    cluster *cl = request_services(r)->cluster;
    return !cl || cluster_is_ready(cl)
               ? answer_probe(t, r)
               : fail(t, STATUS_BUSY, "this node has not caught up with the cluster: see /health");
}

const route status_routes[] = {
    {"GET", "/health", report_health, ROUTE_URGENT, NULL},
    {"GET", "/healthz", answer_probe, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {"GET", "/livez", answer_probe, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {"GET", "/readyz", answer_readiness, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {"GET", "/stats", report_stats, ROUTE_URGENT, NULL},
    {"GET", "/metrics", report_metrics, ROUTE_URGENT, "anonymize per_collection"},
    {0}};
