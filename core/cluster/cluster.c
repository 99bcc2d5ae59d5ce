/* Joining a cluster, and the order in which a node starts and stops. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/cluster/calls.h"
#include "core/cluster/log/append.h"
#include "core/cluster/log/follower.h"
#include "core/cluster/log/proposals.h"
#include "core/cluster/shards/operations.h"
#include "core/collection/contents.h"
#include "core/store/folder.h"

enum { MOST_CLUSTER_NAME_BYTES = 48 };
static const double JOIN_RETRY_SECONDS = 0.25;
static const double JOIN_NOTICE_SECONDS = 5;

static status check_options(task *t, const cluster_options *o) {
    size_t length =
        strspn(o->name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    if (length == 0 || length > MOST_CLUSTER_NAME_BYTES || o->name[length] != '\0') {
        return fail(t, STATUS_INVALID, "cluster-name: expected 1 to %d letters, digits, - or _",
                    MOST_CLUSTER_NAME_BYTES);
    }
    return check_node_name(t, o->node) == STATUS_OK ? STATUS_OK
                                                    : fail_within(t, STATUS_INVALID, "node");
}

static void close_bus(void *b) {
    bus_close(b);
}

static status create(task *t, const cluster_options *options, const runtime *shared,
                     cluster **out) {
    cluster *cl = NULL;
    TRY(TASK_NEW(t, cl, 1));
    *cl = (cluster){proposals(),
                    shard_operations(),
                    *options,
                    .run = random_unique() | 1,
                    .runtime = shared,
                    .catalog_lock = PTHREAD_MUTEX_INITIALIZER,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .progress = PTHREAD_COND_INITIALIZER,
                    .state = NODE_CATCHING_UP};
    TAILQ_INIT(&cl->sessions);
    runtime_for_stored(shared, &cl->local);
    TRY(roster_create(t, options->shard.count, &cl->roster));
    TRY(history_create(t, options->shard.count > 1, &cl->history));
    TRY(bus_create(t, &options->access, options->name, cl->run, &cl->bus));
    cl->stream = (log_stream){cl->bus, .name = options->name};
    pulse_listen(cl);
    TRY(log_reader_create(t, &cl->stream, cl->run, &cl->reader));
    TRY(channel_set_create(t, cl->bus, cl->run, &cl->channels));
    *out = cl;
    return task_defer(t, close_bus, cl->bus);
}

static status check_folder(task *t, const cluster *cl) {
    shard stored = cl->saved.shard;
    shard given = cl->options.shard;
    return stored.count == given.count && stored.index == given.index
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "the data folder %s holds shard %u of %u, but this node was given shard %u "
                      "of %u",
                      cl->options.folder, stored.index, stored.count, given.index, given.count);
}

/* The first node to come makes the log. */
static status find_log(task *t, cluster *cl) {
    stream_facts facts;
    bool is_new = cl->saved.cluster_id == 0;
    TRY(bus_server(cl->bus) ? STATUS_OK : bus_connect(t, cl->bus));
    status found = stream_describe(t, &cl->stream, &facts);
    if (found == STATUS_NOT_FOUND) {
        TRY(is_new ? stream_create(t, &cl->stream, random_unique() | 1, cl->options.shard.count)
                   : fail_without_log(t, cl));
        found = stream_describe(t, &cl->stream, &facts);
    }
    TRY(found == STATUS_NOT_FOUND ? STATUS_BUSY : found);
    cl->id = is_new ? facts.cluster_id : cl->saved.cluster_id;
    TRY(steward_verify(t, cl, &facts));
    if (facts.replicas < 3) {
        log_write(LOG_WARNING,
                  "the log has %zu copy on NATS, so it cannot survive the loss of a server",
                  facts.replicas);
    }
    cl->is_verified = true;
    return STATUS_OK;
}

/* A node that has data starts without NATS, to serve stale reads and to say what is wrong. */
static status reach_log(task *t, cluster *cl) {
    task_mark mark = task_take_mark(t);
    for (double noticed_at = 0;; task_rewind(t, mark)) {
        status result = find_log(t, cl);
        if (result != STATUS_BUSY) {
            return result;
        }
        if (clock_seconds() > noticed_at + JOIN_NOTICE_SECONDS) {
            noticed_at = clock_seconds();
            log_write(LOG_WARNING, "waiting for NATS: %s", t->message);
        }
        if (cl->saved.cluster_id != 0) {
            return STATUS_OK;
        }
        TRY(task_sleep(t, JOIN_RETRY_SECONDS));
    }
}

static status set_aside(task *t, const char *folder, const char *name) {
    const char *from = task_format(t, "%s/%s", folder, name);
    const char *aside = task_format(t, "%s/" STANDALONE_FOLDER, folder);
    const char *to = task_format(t, "%s/" STANDALONE_FOLDER "/%s", folder, name);
    TRY(from && aside && to ? STATUS_OK : STATUS_NO_MEMORY);
    /* Only an empty directory can be removed. */
    if (rmdir(from) == 0 || errno == ENOENT) {
        return STATUS_OK;
    }
    TRY(directory_create(t, aside));
    if (rename(from, to) != 0) {
        return fail_within(t, fail_with_errno(t, errno, "set the data aside"), "%s", to);
    }
    return file_sync_parent(t, to);
}

static status adopt_folder(task *t, cluster *cl) {
    static const char *const names[] = {"collections", "decoders", "aliases"};
    checkpoint first = cl->saved;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        TRY(set_aside(t, cl->options.folder, names[i]));
    }
    first.cluster_id = cl->id;
    return checkpoint_save(t, cl, first);
}

static status join(task *t, cluster *cl) {
    TRY(checkpoint_read(t, cl, &cl->saved));
    TRY(check_folder(t, cl));
    cl->id = cl->saved.cluster_id;
    cl->resume = cl->saved.resume;
    cl->applied = cl->resume - 1;
    TRY(reach_log(t, cl));
    TRY(pulse_check_name(t, cl));
    return cl->saved.cluster_id == 0 ? adopt_folder(t, cl) : STATUS_OK;
}

status cluster_join(task *t, const cluster_options *options, runtime *shared,
                    catalog_options *catalogs, cluster **out) {
    int lock = -1;
    cluster *cl = NULL;
    TRY(check_options(t, options));
    TRY(create(t, options, shared, &cl));
    TRY(folder_claim(t, options->folder, &lock));
    status result = join(t, cl);
    close(lock);
    TRY(result);
    log_write(LOG_INFO, "node %s holds shard %u of %u, in the cluster %016" PRIx64, options->node,
              options->shard.index, options->shard.count, (uint64_t)cl->id);
    shared->replicator = &cl->replicator;
    catalogs->shard = options->shard;
    catalogs->shards = &cl->shards;
    *out = cl;
    return bus_keep_connected(t, cl->bus);
}

/* It comes before the catalogs close. The bus stays until after, for work that is still failing. */
static void stop(void *object) {
    cluster *cl = object;
    cl->is_started = false;
    channel_set_close(cl->channels);
    routine_stop(&cl->steward);
    routine_stop(&cl->follower);
    routine_stop(&cl->pulse);
    pulse_leave(cl);
    pthread_mutex_lock(&cl->lock);
    cl->state = NODE_DOWN;
    pthread_mutex_unlock(&cl->lock);
    sessions_end_all(cl);
    history_clear(cl->history);
}

status cluster_start(task *t, cluster *cl, cluster_data data) {
    cl->data = data;
    cl->changed_server_at = clock_seconds();
    TRY(task_defer(t, stop, cl));
    channel_set_serve(cl->channels, &cl->local, serve_call, cl);
    TRY(routine_start(t, &cl->pulse, &cl->local, pulse_round, cl));
    cl->is_started = true;
    TRY(follower_start(t, cl));
    return routine_start(t, &cl->steward, &cl->local, steward_round, cl);
}

status cluster_forget(task *t, cluster *cl, const char *name, bool *existed) {
    node *nodes = NULL;
    size_t count = 0;
    *existed = false;
    TRY(log_barrier(t, cl));
    TRY(roster_list(t, cl->roster, &nodes, &count));
    for (const node *n = nodes; n < nodes + count; n++) {
        if (strcmp(n->name, name) == 0 && n->state != NODE_DOWN) {
            return fail(t, STATUS_EXISTS, "node %s is running: stop it first", name);
        }
        *existed |= strcmp(n->name, name) == 0;
    }
    return *existed ? log_append(t, cl, &(entry){ENTRY_FORGET, .name = name}, &(bool){0})
                    : STATUS_OK;
}
