/* The collections by name. Files are made and deleted with the name claimed. */
#include "core/collection/catalog.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/collection/backup.h"
#include "core/collection/format1.h"
#include "core/collection/replica.h"
#include "core/store/folder.h"

/* A larger collection is verified as it is read, so that starting does not wait for it. */
enum { VERIFIED_AT_START_BYTES = 32 << 20, MIGRATION_RESERVE_BYTES = 128 << 20 };

struct catalog {
    collection_host host;
    registry *names;
    alias_table *aliases;
    int folder_lock;
    drop_listener *on_drop;
    void *listener;
    char folder[];
};

static const registry_type collection_type = {STORED_COLLECTION, "Collection", collection_retain,
                                              collection_release};

static status verify_if_small(task *t, const contents *c) {
    const manifest *m = contents_manifest(c);
    for (size_t i = 0; c->generation->sealed.bytes <= VERIFIED_AT_START_BYTES && i < m->count;
         i++) {
        TRY(mapped_file_check_afresh(t, m->entries[i]->segment->file));
    }
    return STATUS_OK;
}

static status open_stored(task *t, catalog *cat, const char *name, database *db, collection **out) {
    contents *loaded = NULL;
    TRY(contents_open(t, &cat->host.options, name, db, NULL, &loaded));
    status result = verify_if_small(t, loaded);
    if (result != STATUS_OK) {
        database_abandon(loaded->db);
        loaded->db = NULL;
        contents_close(loaded);
        return result;
    }
    (void)contents_sweep(t, loaded);
    return collection_create(t, &cat->host, name, loaded, out);
}

/* The new form is written beside the old, and one rename replaces it. */
static status migrate(task *t, catalog *cat, const char *name, const char *path, database *old,
                      collection **out) {
    double start = clock_seconds();
    log_write(LOG_INFO, "collection \"%s\": migrating from format %d", name, database_format(old));
    size_t allowed = memory_set_overdraft(MIGRATION_RESERVE_BYTES);
    status result = format1_read(t, &cat->host, name, old, out);
    memory_set_overdraft(allowed);
    if (result == STATUS_OK) {
        result = contents_install(t, (*out)->writer.contents, path, old);
    }
    if (result != STATUS_OK) {
        database_abandon(old);
        return fail_within(t, result, "migrating from format 1");
    }
    log_write(LOG_INFO, "collection \"%s\": migrated in %.2f s", name, clock_seconds() - start);
    collection_retain(*out);
    return STATUS_OK;
}

static status load_stored(task *t, void *context, const char *name, const char *path, void **out) {
    catalog *cat = context;
    database *db = NULL;
    collection *c = NULL;
    collection_host_trim(&cat->host);
    TRY(database_open(t, path, STORED_COLLECTION, COLLECTION_FORMAT, &db));
    TRY(database_format(db) < COLLECTION_FORMAT ? migrate(t, cat, name, path, db, &c)
                                                : open_stored(t, cat, name, db, &c));
    collection_serve(c);
    collection_warm(t, c);
    *out = c;
    return STATUS_OK;
}

static status start(task *t, catalog *cat) {
    task_mark mark = task_take_mark(t);
    TRY(folder_claim(t, cat->folder, &cat->folder_lock));
    TRY(folder_remove_orphans(t, cat->folder));
    task_rewind(t, mark);
    TRY(work_queue_create(t, &cat->host.queues.compactions));
    TRY(work_queue_create(t, &cat->host.queues.indexing));
    TRY(registry_create(t, &collection_type, &cat->names));
    TRY(registry_load(t, cat->names, cat->folder, load_stored, cat));
    return aliases_open(t, cat->folder, cat->names, &cat->aliases);
}

status catalog_open(task *t, const catalog_options *options, catalog **out) {
    catalog *cat = memory_allocate_zeroed(1, sizeof *cat + strlen(options->folder) + 1);
    if (!cat) {
        return fail_memory(t);
    }
    cat->host = (collection_host){*options, t->runtime, .lock = PTHREAD_MUTEX_INITIALIZER};
    cat->host.options.folder = memcpy(cat->folder, options->folder, strlen(options->folder));
    TAILQ_INIT(&cat->host.loaded);
    cat->folder_lock = -1;
    status result = start(t, cat);
    if (result != STATUS_OK) {
        catalog_close(cat);
        return result;
    }
    *out = cat;
    return STATUS_OK;
}

/* Rows that were encoded a moment ago are saved, so that a restart need not encode them again. */
static void close_collection(void *object) {
    collection *c = object;
    upkeep_allow(&c->upkeep, false);
    task own;
    task_start(&own, c->host->runtime);
    (void)upkeep_save_indexes(&own, &c->upkeep);
    task_finish(&own);
    collection_pause(c);
    collection_resume(c, false);
}

void catalog_close(catalog *cat) {
    if (!cat) {
        return;
    }
    registry_visit(cat->names, close_collection);
    aliases_close(cat->aliases);
    registry_destroy(cat->names);
    work_queue_destroy(cat->host.queues.compactions);
    work_queue_destroy(cat->host.queues.indexing);
    if (cat->folder_lock >= 0) {
        close(cat->folder_lock);
    }
    memory_free(cat);
}

void catalog_listen(catalog *cat, drop_listener *on_drop, void *listener) {
    cat->on_drop = on_drop;
    cat->listener = listener;
}

status catalog_find_named(task *t, catalog *cat, const char *name, collection **out) {
    /* One that is replaced while it is unloaded is looked for again. */
    for (;;) {
        void *found = NULL;
        TRY(registry_find(t, cat->names, name, &found));
        *out = found;
        status result = collection_load(t, *out);
        if (result != STATUS_NOT_FOUND) {
            return result;
        }
        TRY(task_check(t));
    }
}

status catalog_find(task *t, catalog *cat, const char *name, collection **out) {
    /* An alias may be switched, and its old collection dropped, between the two steps. */
    for (const char *tried = NULL;;) {
        const char *resolved = NULL;
        TRY(aliases_resolve(t, cat->aliases, name, &resolved));
        if (tried && strcmp(tried, resolved) == 0) {
            return STATUS_NOT_FOUND;
        }
        status result = catalog_find_named(t, cat, resolved, out);
        if (result != STATUS_NOT_FOUND) {
            return result;
        }
        tried = resolved;
    }
}

status catalog_has(task *t, catalog *cat, const char *name, bool *out) {
    return registry_has(t, cat->names, name, out);
}

alias_table *catalog_aliases(catalog *cat) {
    return cat->aliases;
}

status catalog_list(task *t, catalog *cat, catalog_entry **entries, size_t *count) {
    registry_entry *listed = NULL;
    mapped_files_notice_writes();
    TRY(registry_list(t, cat->names, &listed, count));
    TRY(TASK_RESERVE(t, *entries, *count));
    for (size_t i = 0; i < *count; i++) {
        collection *c = listed[i].object;
        (*entries)[i] = (catalog_entry){listed[i].name, c, listed[i].damage,
                                        c ? upkeep_stall(&c->upkeep) : NULL};
    }
    return STATUS_OK;
}

/* With its writer lock. */
static database *database_of(const collection *c) {
    return c && c->writer.contents ? c->writer.contents->db : NULL;
}

/* Resumes the collection that had the name, if any. If it is `gone`, its database has been closed.
 */
static void settle(catalog *cat, const registry_claim *claim, collection *successor, bool is_gone) {
    collection *before = claim->object;
    if (before && is_gone && before->writer.contents) {
        before->writer.contents->db = NULL;
    }
    if (before) {
        collection_retain(before);
    }
    if (is_gone) {
        registry_put(cat->names, claim->name, successor);
    }
    if (before) {
        collection_resume(before, !is_gone);
    }
    if (before && is_gone && cat->on_drop) {
        cat->on_drop(cat->listener, before);
    }
    collection_release(before);
}

/* The collection that has the name, if any, is paused, and this resumes it. */
static status take_place(task *t, catalog *cat, const registry_claim *claim, collection *draft) {
    const char *path = NULL;
    status result = folder_path_of(t, cat->folder, STORED_COLLECTION, claim->name, &path);
    if (result == STATUS_OK) {
        result = contents_install(t, draft->writer.contents, path, database_of(claim->object));
    }
    if (result == STATUS_OK) {
        collection_retain(draft);
        collection_serve(draft);
    }
    settle(cat, claim, draft, result == STATUS_OK);
    collection_host_trim(&cat->host);
    return result;
}

static status install(task *t, catalog *cat, const registry_claim *claim, collection *draft) {
    if (claim->object) {
        collection_pause(claim->object);
    }
    return take_place(t, cat, claim, draft);
}

status catalog_check_name(task *t, catalog *cat, const char *name, bool may_replace) {
    bool exists = false;
    TRY(catalog_has(t, cat, name, &exists));
    if (exists && !may_replace) {
        return fail(t, STATUS_EXISTS, "Wrong input: Collection `%s` already exists!", name);
    }
    return exists ? STATUS_OK : aliases_make_way(t, cat->aliases, name);
}

/* In a cluster it is the node's own follower of the log that needs the name. */
static status claim_name(task *t, catalog *cat, const char *name, registry_claim *out) {
    return t->runtime->replicator ? STATUS_OK : registry_claim_name(t, cat->names, name, out);
}

static status create(task *t, catalog *cat, const collection_plan *plan) {
    const replicator *cluster = t->runtime->replicator;
    registry_claim claim = {0};
    collection *draft = NULL;
    span layout_bytes;
    TRY(check_stored_name(t, plan->name));
    TRY(claim_name(t, cat, plan->name, &claim));
    TRY(catalog_check_name(t, cat, plan->name, false));
    TRY(layout_encode(t, plan->vectors, plan->vector_count, &layout_bytes));
    TRY(draft_create(t, &cat->host, plan->name, layout_bytes, 0, &draft));
    task_mark mark = task_take_mark(t);
    TRY(plan->fill ? plan->fill(t, draft, plan->context) : STATUS_OK);
    task_rewind(t, mark);
    return cluster ? cluster->install(t, draft, false) : install(t, cat, &claim, draft);
}

status catalog_open_draft(task *t, catalog *cat, const char *name, span layout_bytes,
                          uint64_t version, collection **out) {
    TRY(check_stored_name(t, name));
    TRY(layout_encode_shard(t, cat->host.options.shard, &layout_bytes));
    status result = draft_create(t, &cat->host, name, layout_bytes, version, out);
    return result == STATUS_DAMAGED ? STATUS_INVALID : result;
}

status catalog_install(task *t, catalog *cat, collection *draft) {
    if (t->runtime->replicator) {
        return t->runtime->replicator->install(t, draft, true);
    }
    registry_claim claim;
    TRY(registry_claim_name(t, cat->names, draft->name, &claim));
    TRY(catalog_check_name(t, cat, draft->name, true));
    return install(t, cat, &claim, draft);
}

status catalog_create(task *t, catalog *cat, const collection_plan *plan) {
    task_mark mark = task_take_mark(t);
    status result = create(t, cat, plan);
    task_rewind(t, mark);
    return result;
}

status catalog_back_up(task *t, catalog *cat, const char *name, const char *path) {
    collection *c = NULL;
    TRY(catalog_find(t, cat, name, &c));
    return backup_write(t, c, path);
}

static void abandon(void *db) {
    database_abandon(db);
}

static status restore(task *t, catalog *cat, const char *name, const char *path) {
    database *db = NULL;
    collection *draft = NULL;
    TRY(check_stored_name(t, name));
    TRY(database_open(t, path, STORED_COLLECTION, COLLECTION_FORMAT, &db));
    if (database_format(db) < COLLECTION_FORMAT) {
        TRY(task_defer(t, abandon, db));
        TRY(format1_read(t, &cat->host, name, db, &draft));
    } else {
        TRY(backup_read(t, &cat->host, name, path, db, &draft));
    }
    return catalog_install(t, cat, draft);
}

status catalog_restore(task *t, catalog *cat, const char *name, const char *path) {
    task_mark mark = task_take_mark(t);
    status result = restore(t, cat, name, path);
    task_rewind(t, mark);
    return result;
}

static status change_vectors(task *t, catalog *cat, const char *name, const vector_change *change,
                             uint64_t *version) {
    registry_claim claim;
    collection *c = NULL;
    collection *draft = NULL;
    TRY(registry_claim_name(t, cat->names, name, &claim));
    TRY(catalog_find(t, cat, name, &c));
    collection_pause(c);
    *version = c->writer.contents->version;
    status result = relayout_draft(t, c, change, &draft);
    if (result != STATUS_OK || !draft) {
        collection_resume(c, true);
        return result;
    }
    return take_place(t, cat, &claim, draft);
}

status catalog_change_vectors(task *t, catalog *cat, const char *name, const vector_change *change,
                              uint64_t *version) {
    task_mark mark = task_take_mark(t);
    const replicator *cluster = t->runtime->replicator;
    status result = cluster ? cluster->change_vectors(t, name, change, version)
                            : change_vectors(t, cat, name, change, version);
    task_rewind(t, mark);
    return result;
}

static status drop(task *t, catalog *cat, const char *name, bool *existed) {
    registry_claim claim;
    const char *path = NULL;
    const char *directory = NULL;
    TRY(registry_claim_name(t, cat->names, name, &claim));
    *existed = claim.exists;
    if (!claim.exists) {
        return STATUS_OK;
    }
    TRY(folder_path_of(t, cat->folder, STORED_COLLECTION, name, &path));
    TRY(folder_segments_of(t, cat->folder, name, &directory));
    if (claim.object) {
        collection_pause(claim.object);
    }
    database *db = database_of(claim.object);
    /* A full disk must not stop a drop. */
    (void)directory_mark_disposable(t, directory);
    status result = db ? database_delete(t, db) : database_delete_file(t, path);
    /* A power cut must not bring the file back without its segments. */
    if (result != STATUS_OK) {
        directory_unmark(directory);
    } else if (file_sync_parent(t, path) == STATUS_OK) {
        directory_remove(directory);
    }
    settle(cat, &claim, NULL, result == STATUS_OK);
    if (result == STATUS_OK) {
        aliases_forget(t, cat->aliases, name);
    }
    return result;
}

status catalog_drop(task *t, catalog *cat, const char *name, bool *existed) {
    task_mark mark = task_take_mark(t);
    const replicator *cluster = t->runtime->replicator;
    status result = cluster ? cluster->drop(t, name, existed) : drop(t, cat, name, existed);
    task_rewind(t, mark);
    return result;
}

status catalog_take_in(task *t, catalog *cat, const char *name, const char *path,
                       const char *segments) {
    registry_claim claim;
    const char *place = NULL;
    const char *directory = NULL;
    void *loaded = NULL;
    TRY(catalog_drop(t, cat, name, &(bool){0}));
    TRY(registry_claim_name(t, cat->names, name, &claim));
    TRY(folder_path_of(t, cat->folder, STORED_COLLECTION, name, &place));
    TRY(folder_segments_of(t, cat->folder, name, &directory));
    directory_remove(directory);
    if (rename(segments, directory) != 0 || rename(path, place) != 0) {
        return fail_with_errno(t, errno, "move a collection into place");
    }
    TRY(file_sync_parent(t, place));
    TRY(load_stored(t, cat, name, place, &loaded));
    registry_put(cat->names, name, loaded);
    return STATUS_OK;
}
