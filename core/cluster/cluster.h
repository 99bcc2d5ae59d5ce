/* One node of a cluster. NATS orders and keeps a log of writes, every node applies all of it, and a
 * search asks one node of each shard. docs/cluster.md states what that guarantees. */
#pragma once

#include "core/cluster/nats/servers.h"
#include "core/cluster/roster.h"
#include "core/collection/trainer.h"
#include "core/decoder/catalog.h"

typedef struct cluster cluster;

typedef struct {
    const char *name, *node, *folder;
    shard shard;
    nats_access access;
    size_t log_bytes;
    double absence_seconds; /* the log waits so long for a silent node */
} cluster_options;

/* The data of a single akin that was in the folder is moved here, to be brought into the cluster.
 */
#define STANDALONE_FOLDER "standalone"

/* Before the catalogs are opened. It refuses a folder that is not this node's, and waits for NATS
 * only if the folder is new. The cluster lives in the task, and becomes the runtime's replicator.
 */
status cluster_join(task *t, const cluster_options *options, runtime *shared,
                    catalog_options *catalogs, cluster **out);
/* For a daemon that is given no cluster. */
status cluster_refuse_folder(task *t, const char *folder);

typedef struct {
    catalog *collections;
    decoder_catalog *decoders;
    index_trainer *trainer;
} cluster_data;

/* Follows the log and answers the other nodes, until the task ends. */
status cluster_start(task *t, cluster *cl, cluster_data data);

/* Any thread, from here on. */
bool cluster_is_ready(cluster *cl);
status cluster_await_ready(task *t, cluster *cl);

typedef enum { WORK_READ, WORK_WRITE, WORK_DELETE } work_kind;
/* Returns once this node has every write that was acknowledged before the call, or says what is
 * missing. A read that may be stale does not wait. */
status cluster_admit(task *t, cluster *cl, work_kind work);

/* Stops keeping the log for a node that is gone for good. */
status cluster_forget(task *t, cluster *cl, const char *name, bool *existed);

typedef struct {
    const cluster_options *options;
    uint64_t id;
    const char *server; /* NULL without a connection */
    bool has_quorum;
    uint64_t first, last, bytes; /* of the log */
    node *nodes;                 /* by name */
    size_t node_count;
    const char **problems;
    size_t problem_count;
} cluster_report;

status cluster_describe(task *t, cluster *cl, cluster_report *out);
