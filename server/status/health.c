/* GET /health. */
#include <stdio.h>
#include <sys/statvfs.h>

#include "core/base/clock.h"
#include "core/collection/catalog.h"
#include "core/compute/compute.h"
#include "core/decoder/catalog.h"
#include "core/json/document.h"
#include "server/http/traffic.h"
#include "server/status/nodes.h"
#include "server/status/reports.h"

/* A refusal counts for this long, unless a write succeeds first. */
enum { REFUSAL_SECONDS = 60 };

typedef struct {
    document *text;
    cJSON *list;
} problems;

static void add_problem(problems *found, const char *text) {
    document_string(found->text, found->list, NULL, text);
}

static void add_damage(problems *found, const char *noun, const char *name, const char *damage) {
    char text[1024];
    if (damage) {
        snprintf(text, sizeof text, "%s '%s' is damaged: %s", noun, name, damage);
        add_problem(found, text);
    }
}

static status find_damage(task *t, const services *served, problems *found) {
    catalog_entry *collections = NULL;
    decoder_entry *decoders = NULL;
    size_t count = 0;
    TRY(catalog_list(t, served->collections, &collections, &count));
    for (const catalog_entry *one = collections; one < collections + count; one++) {
        const char *damage = one->collection ? collection_damage(one->collection) : one->damage;
        add_damage(found, "collection", one->name, damage);
        if (one->stall && !damage) {
            char text[1024];
            snprintf(text, sizeof text, "collection '%s' cannot be compacted: %s", one->name,
                     one->stall);
            add_problem(found, text);
        }
    }
    const char *alias_damage = aliases_damage(catalog_aliases(served->collections));
    if (alias_damage) {
        add_problem(found, alias_damage);
    }
    TRY(decoder_catalog_list(t, served->decoders, &decoders, &count));
    for (const decoder_entry *one = decoders; one < decoders + count; one++) {
        add_damage(found, "decoder", one->name, one->damage);
    }
    return STATUS_OK;
}

static bool is_recent(double refused_at) {
    return refused_at > 0 && clock_seconds() < refused_at + REFUSAL_SECONDS;
}

static void find_shortages(const char *folder, const traffic *load, problems *found) {
    struct statvfs disk;
    if (is_recent(load->disk_full_at) ||
        (statvfs(folder, &disk) == 0 && disk.f_blocks > 0 && disk.f_bfree == 0)) {
        add_problem(found, "the disk is full, so writes are refused");
    }
    if (is_recent(load->memory_full_at)) {
        add_problem(found, "the last write was refused for lack of memory");
    }
}

static status find_cluster_problems(task *t, cluster *cl, problems *found) {
    cluster_report report;
    TRY(cluster_describe(t, cl, &report));
    for (size_t i = 0; i < report.problem_count; i++) {
        add_problem(found, report.problems[i]);
    }
    put_cluster(found->text, document_object(found->text, found->text->root, "cluster"), &report);
    return STATUS_OK;
}

status report_health(task *t, request *r) {
    compute_health health;
    compute_read_health(t->runtime->compute, &health);
    document *d = NULL;
    TRY(document_create(t, &d));
    problems found = {d, document_array(d, d->root, "problems")};
    if (health.degraded) {
        add_problem(&found, health.reason);
    }
    find_shortages(request_services(r)->folder, request_traffic(r), &found);
    TRY(find_damage(t, request_services(r), &found));
    cluster *cl = request_services(r)->cluster;
    TRY(cl ? find_cluster_problems(t, cl, &found) : STATUS_OK);
    document_string(d, d->root, "status", cJSON_GetArraySize(found.list) ? "degraded" : "ok");
    document_string(d, d->root, "backend", health.on_gpu ? "gpu" : "cpu");
    document_string(d, d->root, "device", health.device[0] ? health.device : NULL);
    document_string(d, d->root, "reason", health.reason[0] ? health.reason : NULL);
    /* The status comes first, as people read it. */
    cJSON_AddItemToArray(d->root, cJSON_DetachItemViaPointer(d->root, found.list));
    cJSON_AddItemToArray(d->root, cJSON_DetachItemFromObject(d->root, "cluster"));
    return document_print(t, d, reply_json(r));
}
