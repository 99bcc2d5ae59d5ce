/* The replica goes on following the log, so each collection is as of its own moment. That is safe:
 * the log is then read from before the first, and what a collection has already is void. But the
 * set of collections must be that of one head of the catalog. So it is listed again after the
 * fetching, until nothing new has been made. */
#include "core/cluster/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/cluster/calls.h"
#include "core/collection/directory.h"
#include "core/collection/replica.h"
#include "core/store/archive.h"

typedef struct {
    stored_kind kind;
    const char *name;
    uint64_t origin;
    const char *path, *segments; /* in tmp/; NULL until it has been fetched */
} item;

typedef struct {
    checkpoint checkpoint;
    alias *aliases;
    item *items;
    size_t alias_count, count;
} listing;

static status list_items(task *t, cluster *cl, listing *out) {
    catalog_entry *collections = NULL;
    decoder_entry *decoders = NULL;
    size_t counts[2];
    TRY(catalog_list(t, cl->data.collections, &collections, &counts[0]));
    TRY(decoder_catalog_list(t, cl->data.decoders, &decoders, &counts[1]));
    out->count = counts[0] + counts[1];
    TRY(TASK_RESERVE(t, out->items, out->count));
    for (size_t i = 0; i < out->count; i++) {
        out->items[i] = i < counts[0]
                            ? (item){STORED_COLLECTION, .name = collections[i].name}
                            : (item){STORED_DECODER, .name = decoders[i - counts[0]].name};
    }
    return STATUS_OK;
}

static status read_head(task *t, cluster *cl, const item *one, log_head *out) {
    collection *c = NULL;
    const snapshot *s = NULL;
    if (one->kind == STORED_DECODER) {
        return decoder_catalog_head(t, cl->data.decoders, one->name, out);
    }
    task_mark mark = task_take_mark(t);
    TRY(catalog_find_named(t, cl->data.collections, one->name, &c));
    TRY(collection_local_snapshot(t, c, &s));
    *out = snapshot_head(s);
    task_rewind(t, mark);
    return STATUS_OK;
}

static status put_listing(task *t, cluster *cl, buffer *out) {
    listing l;
    pthread_mutex_lock(&cl->lock);
    l.checkpoint = cl->saved;
    l.checkpoint.resume = cl->resume;
    pthread_mutex_unlock(&cl->lock);
    TRY(aliases_list(t, catalog_aliases(cl->data.collections), &l.aliases, &l.alias_count));
    TRY(list_items(t, cl, &l));
    checkpoint_put(cl, l.checkpoint, out);
    put_aliases(out, l.aliases, l.alias_count);
    wire_put(out, l.count);
    for (const item *one = l.items; one < l.items + l.count; one++) {
        log_head head;
        TRY(read_head(t, cl, one, &head));
        wire_put(out, one->kind);
        wire_put_text(out, one->name);
        wire_put(out, head.origin);
    }
    return STATUS_OK;
}

status serve_list_data(task *t, call *c) {
    cluster *cl = c->cluster;
    TRY(cluster_check_ready(t, cl));
    pthread_mutex_lock(&cl->catalog_lock);
    status result = put_listing(t, cl, c->out);
    pthread_mutex_unlock(&cl->catalog_lock);
    return result;
}

static status send_database(task *t, void *context, const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return fail_with_errno(t, errno, "open a copy");
    }
    status result = call_send_file(t, context, file);
    close(file);
    return result;
}

static status send_segment(task *t, void *context, uint64_t name, span bytes) {
    call *c = context;
    wire_put(c->out, name);
    TRY(call_flush(t, c));
    return call_send_bytes(t, c, bytes);
}

static status export_decoder(task *t, call *c, const char *name) {
    cluster *cl = c->cluster;
    const char *path = NULL;
    database *reader = NULL;
    TRY(archive_draft(t, &(archive_owner){.folder = cl->options.folder}, &path));
    TRY(decoder_catalog_open_reader(t, cl->data.decoders, name, &reader));
    status result = database_copy(t, reader, path);
    database_close(reader);
    return result == STATUS_OK ? send_database(t, c, path) : result;
}

/* The database, then each segment after its name. The last message is empty. */
status serve_export(task *t, call *c) {
    stored_kind kind = (stored_kind)wire_take_below(&c->in, STORED_DECODER + 1);
    const char *name = wire_take_text(&c->in);
    collection *wanted = NULL;
    TRY(wire_status(t, &c->in));
    TRY(cluster_check_ready(t, c->cluster));
    if (kind == STORED_DECODER) {
        return export_decoder(t, c, name);
    }
    TRY(catalog_find_named(t, c->cluster->data.collections, name, &wanted));
    return collection_export(t, wanted, &(file_taker){send_database, send_segment, c});
}

static status fetch_listing(task *t, cluster *cl, const node *replica, listing *out) {
    buffer *request = NULL;
    channel *from = NULL;
    wire_reader in;
    TRY(request_begin(t, CALL_LIST_DATA, &request));
    TRY(call_node(t, cl, replica, request, &from));
    TRY(call_receive(t, from, &in));
    out->checkpoint = checkpoint_take(cl, &in);
    TRY(take_aliases(t, &in, &out->aliases, &out->alias_count));
    out->count = wire_take_below(&in, in.rest.size);
    TRY(TASK_NEW(t, out->items, out->count));
    for (item *one = out->items; one < out->items + out->count; one++) {
        one->kind = (stored_kind)wire_take_below(&in, STORED_DECODER + 1);
        one->name = wire_take_text(&in);
        one->origin = wire_take(&in);
        TRY(check_stored_name(t, one->name));
    }
    bool is_replica = out->checkpoint.cluster_id == cl->id &&
                      out->checkpoint.shard.index == cl->options.shard.index;
    return is_replica ? wire_status(t, &in) : fail_malformed_message(t);
}

static status receive_file(task *t, channel *from, const char *path) {
    int file = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644) : -1;
    if (file < 0) {
        return path ? fail_with_errno(t, errno, "write a copy") : STATUS_NO_MEMORY;
    }
    status result = call_receive_file(t, from, file);
    close(file);
    return result == STATUS_OK ? file_sync(t, path) : result;
}

static status receive_item(task *t, cluster *cl, const node *replica, const item *one) {
    buffer *request = NULL;
    channel *from = NULL;
    wire_reader in;
    TRY(request_begin(t, CALL_EXPORT, &request));
    wire_put(request, one->kind);
    wire_put_text(request, one->name);
    TRY(call_node(t, cl, replica, request, &from));
    TRY(receive_file(t, from, one->path));
    TRY(directory_create(t, one->segments));
    for (;;) {
        TRY(call_receive(t, from, &in));
        if (!wire_has_more(&in)) {
            return file_sync(t, one->segments);
        }
        TRY(receive_file(
            t, from,
            task_format(t, "%s/%s", one->segments, segment_file_name(wire_take(&in)).text)));
    }
}

static void remove_directory(void *path) {
    directory_remove(path);
}

/* One that has been dropped meanwhile is left without a path. */
static status fetch_item(task *t, cluster *cl, const node *replica, item *one) {
    TRY(archive_draft(t, &(archive_owner){.folder = cl->options.folder}, &one->path));
    TRY(folder_temporary_path(t, cl->options.folder, &one->segments));
    TRY(task_defer(t, remove_directory, (void *)one->segments));
    task_mark mark = task_take_mark(t);
    status result = receive_item(t, cl, replica, one);
    task_rewind(t, mark);
    one->path = result == STATUS_OK ? one->path : NULL;
    return result == STATUS_NOT_FOUND ? STATUS_OK : result;
}

/* The order of a listing. */
static int compare_items(const void *left, const void *right) {
    const item *a = left;
    const item *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

static const item *find_item(const listing *l, const item *like) {
    return l->count > 0 ? bsearch(like, l->items, l->count, sizeof *like, compare_items) : NULL;
}

static status fetch_all(task *t, cluster *cl, const node *replica, listing *out) {
    listing before = {0};
    for (bool is_settled = false; !is_settled; before = *out) {
        TRY(fetch_listing(t, cl, replica, out));
        out->checkpoint.resume =
            before.checkpoint.resume ? before.checkpoint.resume : out->checkpoint.resume;
        is_settled = true;
        for (item *one = out->items; one < out->items + out->count; one++) {
            const item *fetched = find_item(&before, one);
            if (fetched && fetched->path && fetched->origin == one->origin) {
                *one = *fetched;
            } else {
                is_settled = false;
                TRY(fetch_item(t, cl, replica, one));
            }
        }
    }
    return STATUS_OK;
}

static status replace_item(task *t, cluster *cl, const item *one) {
    task_mark mark = task_take_mark(t);
    TRY(one->kind == STORED_DECODER
            ? decoder_catalog_restore(t, cl->data.decoders, one->name, one->path)
            : catalog_take_in(t, cl->data.collections, one->name, one->path, one->segments));
    task_rewind(t, mark);
    return STATUS_OK;
}

static status replace_all(task *t, cluster *cl, const listing *fetched) {
    checkpoint partial = cl->saved;
    listing own;
    partial.is_copying = true;
    TRY(checkpoint_save(t, cl, partial));
    history_clear(cl->history);
    TRY(list_items(t, cl, &own));
    for (const item *one = own.items; one < own.items + own.count; one++) {
        TRY(one->kind == STORED_DECODER
                ? decoder_catalog_drop(t, cl->data.decoders, one->name, &(bool){0})
                : catalog_drop(t, cl->data.collections, one->name, &(bool){0}));
    }
    for (size_t i = 0; i < fetched->count; i++) {
        TRY(replace_item(t, cl, &fetched->items[i]));
    }
    TRY(aliases_replace(t, catalog_aliases(cl->data.collections), fetched->aliases,
                        fetched->alias_count));
    return checkpoint_save(t, cl, fetched->checkpoint);
}

/* At random, so that one with damage of its own is not asked for ever. */
static status choose_replica(task *t, cluster *cl, const node **out) {
    node *nodes = NULL;
    size_t count = 0;
    TRY(roster_list(t, cl->roster, &nodes, &count));
    for (size_t i = 0, first = random_unique(); i < count; i++) {
        *out = &nodes[(first % count + i) % count];
        if ((*out)->shard == cl->options.shard.index && (*out)->state == NODE_READY &&
            (*out)->run != cl->run) {
            return STATUS_OK;
        }
    }
    return fail(t, STATUS_BUSY, "no other node of shard %u is ready to be copied from",
                cl->options.shard.index);
}

status copy_from_replica(task *t, cluster *cl, const char *reason) {
    const node *replica = NULL;
    listing fetched;
    double start = clock_seconds();
    TRY(choose_replica(t, cl, &replica));
    cluster_set_state(cl, NODE_COPYING, reason);
    status result = fetch_all(t, cl, replica, &fetched);
    TRY(result == STATUS_OK ? replace_all(t, cl, &fetched)
                            : fail_within(t, result, "copying from node %s", replica->name));
    log_write(LOG_INFO, "copied %zu collections and decoders from node %s in %.2f s", fetched.count,
              replica->name, clock_seconds() - start);
    return STATUS_OK;
}
