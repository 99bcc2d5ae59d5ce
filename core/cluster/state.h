/* The inside of a node, for the files of this folder.
 *
 * Four threads run beside the requests. The follower applies the log, and is the only one that
 * changes the data. The pulse tells the other nodes that this one is up, and waits for nothing. The
 * steward reports to the log, trims it and ends abandoned sessions. The bus keeps the connection.
 */
#pragma once

#include "core/cluster/cluster.h"
#include "core/cluster/log/entry.h"
#include "core/cluster/log/session.h"
#include "core/cluster/nats/channel.h"
#include "core/cluster/nats/reader.h"
#include "core/cluster/shards/history.h"
#include "core/cluster/thread.h"
#include "core/segment/shards.h"

/* An entry that a thread of this node waits for, or a session that one keeps open. */
typedef struct errand {
    LIST_ENTRY(errand) link;
    uint64_t id;
    bool is_decided, has_counted;
    status refusal;
    char message[TASK_MESSAGE_BYTES];
} errand;

/* Readers that arrive together share one. */
typedef struct {
    uint64_t begun, ended; /* counts */
    uint64_t sequence;
    status result;
    char message[TASK_MESSAGE_BYTES];
} barrier;

/* What the file `cluster` holds, beside the members. */
typedef struct {
    uint64_t cluster_id;
    shard shard;
    uint64_t resume; /* the first entry to read after a restart */
    log_head catalog_head;
    bool is_copying; /* the folder is partly a replica's, so the copy must be made again */
} checkpoint;

struct cluster {
    replicator replicator; /* first, so that a runtime leads to the rest */
    shard_functions shards;
    cluster_options options;
    _Atomic uint64_t id;
    uint64_t run;
    const runtime *runtime;
    runtime local; /* without the replicator, or limits on input */
    cluster_data data;

    bus *bus;
    log_stream stream;
    log_reader *reader;
    channel_set *channels;
    roster *roster;
    snapshot_history *history;
    routine follower, pulse, steward;
    atomic_bool is_started, is_verified;
    double changed_server_at;       /* the pulse's own */
    _Atomic double twin_heard_at;   /* another process with this node's name */
    _Atomic uint64_t answered_twin; /* the run of the last such that called the roll */
    atomic_bool is_name_taken;
    _Atomic uint64_t log_first, log_bytes;
    _Atomic uint64_t log_counted; /* the last message that NATS has counted in those bytes */

    /* Held while the catalogs and their head change together. */
    pthread_mutex_t catalog_lock;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t progress;
    node_state state;
    char trouble[TASK_MESSAGE_BYTES]; /* why it is stalled or copying */
    bool is_halted;                   /* for good */
    uint64_t applied, resume;
    checkpoint saved;
    barrier barrier;
    TAILQ_HEAD(, session) sessions;
    LIST_HEAD(, errand) errands;
};

static inline cluster *cluster_of(const task *t) {
    return (cluster *)t->runtime->replicator;
}

/* state.c */
void cluster_set_state(cluster *cl, node_state state, const char *trouble);
node_state cluster_state(cluster *cl);
/* Stops following the log for good, because it is not the one that this node's data came from. */
void cluster_halt(cluster *cl, const char *reason);
status cluster_check_ready(task *t, cluster *cl);
uint64_t cluster_applied(cluster *cl);
log_head cluster_catalog_head(cluster *cl);
/* Fails if this node stalls, or loses the quorum, before it gets there. */
status cluster_await(task *t, cluster *cl, uint64_t sequence);
status fail_without_quorum(task *t, cluster *cl);
/* Names the shards that have no node up, of those set in a bitmap (NULL: all). */
status check_shards(task *t, cluster *cl, const node *nodes, size_t count, const uint64_t *wanted);

/* checkpoint.c. Without a file, the cluster's id is zero. */
status checkpoint_read(task *t, cluster *cl, checkpoint *out);
status checkpoint_save(task *t, cluster *cl, checkpoint next);
void checkpoint_put(cluster *cl, checkpoint c, buffer *out);
checkpoint checkpoint_take(cluster *cl, wire_reader *in);

/* pulse.c */
void pulse_listen(cluster *cl);
/* Fails if another process answers to this node's name. */
status pulse_check_name(task *t, cluster *cl);
double pulse_round(task *t, void *context);
/* The last, so that the others need not wait to notice. */
void pulse_leave(cluster *cl);

/* steward.c */
/* Refuses a stream that is not this cluster's. */
status steward_verify(task *t, cluster *cl, const stream_facts *facts);
status fail_without_log(task *t, const cluster *cl);
double steward_round(task *t, void *context);
