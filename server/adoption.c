#include "server/adoption.h"

#include <unistd.h>

#include "core/base/log.h"
#include "core/cluster/cluster.h"
#include "core/collection/replica.h"
#include "core/store/small_file.h"
#include "server/routes/backup.h"
#include "server/startup.h"

#define DONE_MARK "adopted"

typedef struct {
    const services *from, *to;
    const runtime *single; /* for the old folder */
    size_t left_out;
} adoption;

static status copy_one(task *t, const adoption *a, stored_kind kind, const char *name) {
    archive_owner owner = {a->to->folder, kind, name};
    const runtime *own = t->runtime;
    const char *path = NULL;
    TRY(kind == STORED_DECODER ? decoder_catalog_check_name(t, a->to->decoders, name)
                               : catalog_check_name(t, a->to->collections, name, false));
    TRY(archive_draft(t, &owner, &path));
    t->runtime = a->single;
    status result = back_up(t, a->from, &owner, path);
    t->runtime = own;
    return result == STATUS_OK ? restore_backup(t, a->to, &owner, path) : result;
}

/* What can never be brought in does not hold up the rest. */
static status note_outcome(task *t, adoption *a, const char *group, const char *name,
                           status result) {
    if (result == STATUS_OK) {
        log_write(LOG_INFO, "%s/%s is now in the cluster", group, name);
    } else if (result == STATUS_EXISTS || result == STATUS_INVALID || result == STATUS_DAMAGED ||
               result == STATUS_NOT_FOUND) {
        log_write(LOG_WARNING, "%s/%s was not brought into the cluster: %s", group, name,
                  t->message);
        a->left_out++;
    } else {
        return fail_within(t, result, "bringing %s/%s into the cluster", group, name);
    }
    return STATUS_OK;
}

static status copy_kind(task *t, adoption *a, stored_kind kind) {
    const char **names = NULL;
    size_t count = 0;
    TRY(folder_list(t, a->from->folder, kind, &names, &count));
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < count; i++) {
        TRY(note_outcome(t, a, stored_kind_folder(kind), names[i], copy_one(t, a, kind, names[i])));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status copy_aliases(task *t, adoption *a) {
    alias_table *table = catalog_aliases(a->to->collections);
    alias *aliases = NULL;
    size_t count = 0;
    TRY(aliases_list(t, catalog_aliases(a->from->collections), &aliases, &count));
    for (const alias *one = aliases; one < aliases + count; one++) {
        const char *taken = NULL;
        TRY(aliases_resolve(t, table, one->name, &taken));
        status result =
            strcmp(taken, one->name) != 0
                ? fail(t, STATUS_EXISTS, "the cluster has an alias of that name")
                : aliases_change(t, table,
                                 &(alias_change){ALIAS_CREATE, one->name, one->collection}, 1);
        TRY(note_outcome(t, a, "aliases", one->name, result));
    }
    return STATUS_OK;
}

static status adopt(task *t, const services *served, const char *folder) {
    const runtime *own = t->runtime;
    runtime *single = NULL;
    services from;
    TRY(TASK_RESERVE(t, single, 1));
    TRY(cluster_await_ready(t, served->cluster));
    t->runtime = runtime_for_local(own, single);
    status opened = startup_open_folder(t, folder, &from);
    t->runtime = own;
    TRY(opened);
    adoption a = {&from, served, single, 0};
    TRY(copy_kind(t, &a, STORED_COLLECTION));
    TRY(copy_kind(t, &a, STORED_DECODER));
    TRY(copy_aliases(t, &a));
    log_write(a.left_out ? LOG_WARNING : LOG_INFO, "%s is no longer used; %s", folder,
              a.left_out ? "keep it, as not all of it was brought into the cluster"
                         : "it can be deleted");
    return small_file_replace(t, folder, DONE_MARK, span_of(""));
}

status adopt_standalone_data(task *t, const services *served) {
    task_mark mark = task_take_mark(t);
    const char *folder = task_format(t, "%s/" STANDALONE_FOLDER, served->folder);
    const char *done = task_format(t, "%s/" STANDALONE_FOLDER "/" DONE_MARK, served->folder);
    TRY(folder && done ? STATUS_OK : STATUS_NO_MEMORY);
    bool is_due = served->cluster && access(folder, F_OK) == 0 && access(done, F_OK) != 0;
    status result = is_due ? adopt(t, served, folder) : STATUS_OK;
    task_rewind(t, mark);
    return result;
}
