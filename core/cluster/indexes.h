/* An index in a cluster. One node trains it on a sample of all shards, and logs what it has learnt.
 * Every node then adds its own rows. */
#pragma once

#include "core/cluster/cluster.h"

/* Given this node's report, with the description of its index if it has one, gives the cluster's: a
 * training on any node, or else the index of all shards. With `wait`, each node first gets time to
 * add its rows. */
status cluster_report_index(task *t, cluster *cl, const vector_field *field, bool wait,
                            training_report *report);
/* On every node that is up. Sets *existed if there was one. */
status cluster_cancel_training(task *t, cluster *cl, const vector_field *field, bool *existed);
/* As index_count_points(), over all shards. */
status cluster_count_indexed(task *t, cluster *cl, const snapshot *s, size_t *out);
