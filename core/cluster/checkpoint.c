/* The file `cluster`, which makes a data folder a node's. Collections and decoders keep their own
 * heads, so it can lag behind them: entries that are read again are void. */
#include <unistd.h>

#include "core/cluster/state.h"
#include "core/store/small_file.h"

#define FILE_NAME "cluster"

enum { CHECKPOINT_FORMAT = 1 };

void checkpoint_put(cluster *cl, checkpoint c, buffer *out) {
    wire_put(out, c.cluster_id);
    wire_put(out, c.shard.count);
    wire_put(out, c.shard.index);
    wire_put(out, c.resume);
    put_head(out, c.catalog_head);
    wire_put(out, c.is_copying);
    roster_put_members(cl->roster, out);
}

checkpoint checkpoint_take(cluster *cl, wire_reader *in) {
    checkpoint c;
    c.cluster_id = wire_take(in);
    c.shard.count = (uint32_t)wire_take_below(in, MOST_SHARDS + 1);
    c.shard.index = (uint32_t)wire_take_below(in, c.shard.count);
    c.resume = max_size(wire_take(in), 1);
    c.catalog_head = take_head(in);
    c.is_copying = wire_take(in);
    roster_take_members(cl->roster, in);
    return c;
}

status checkpoint_read(task *t, cluster *cl, checkpoint *out) {
    wire_reader file = {0};
    *out = (checkpoint){.shard = cl->options.shard, .resume = 1};
    TRY(small_file_read(t, cl->options.folder, FILE_NAME, &file.rest));
    if (!file.rest.data) {
        return STATUS_OK;
    }
    uint64_t format = wire_take(&file);
    wire_reader in = {.rest = wire_take_span(&file)};
    if (wire_take(&file) != stored_checksum(in.rest, format) || file.failed) {
        return fail(t, STATUS_DAMAGED,
                    "%s/" FILE_NAME
                    " is damaged: start this node on an empty folder, and it copies from a replica",
                    cl->options.folder);
    }
    if (format > CHECKPOINT_FORMAT) {
        return fail(t, STATUS_INVALID, "%s/" FILE_NAME " is from a newer version of akin",
                    cl->options.folder);
    }
    *out = checkpoint_take(cl, &in);
    return wire_status(t, &in);
}

status checkpoint_save(task *t, cluster *cl, checkpoint next) {
    buffer *contents = NULL;
    buffer *file = NULL;
    TRY(buffer_create(t, &contents));
    TRY(buffer_create(t, &file));
    checkpoint_put(cl, next, contents);
    wire_put(file, CHECKPOINT_FORMAT);
    wire_put_span(file, buffer_span(contents));
    wire_put(file, stored_checksum(buffer_span(contents), CHECKPOINT_FORMAT));
    TRY(buffer_status(t, contents));
    TRY(buffer_status(t, file));
    TRY(small_file_replace(t, cl->options.folder, FILE_NAME, buffer_span(file)));
    pthread_mutex_lock(&cl->lock);
    cl->saved = next;
    pthread_mutex_unlock(&cl->lock);
    return STATUS_OK;
}

status cluster_refuse_folder(task *t, const char *folder) {
    const char *path = task_format(t, "%s/" FILE_NAME, folder);
    TRY(path ? STATUS_OK : STATUS_NO_MEMORY);
    return access(path, F_OK) != 0
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "the data folder %s belongs to a node of a cluster: give the setting cluster",
                      folder);
}
