/* A cluster's nodes and log, in each of the forms that show them. */
#pragma once

#include "core/cluster/cluster.h"
#include "core/json/document.h"
#include "server/status/exposition.h"

void put_cluster(document *d, cJSON *to, const cluster_report *report);
void expose_cluster(exposition *e, const cluster_report *report);

/* The members that Qdrant's clients require of /cluster, where a node is a numbered peer. */
void put_peers(document *d, cJSON *to, const cluster_report *report);
uint64_t peer_id_of(const char *node_name);
