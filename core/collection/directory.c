#include "core/collection/directory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/index/index_files.h"
#include "core/store/folder.h"

#define SEGMENT_SUFFIX ".segment"

file_name segment_file_name(uint64_t name) {
    file_name made;
    snprintf(made.text, sizeof made.text, "%016" PRIx64 SEGMENT_SUFFIX, name);
    return made;
}

/* The caller frees the path. */
static status path_of(task *t, const char *directory, uint64_t name, char **out) {
    const char *path = task_format(t, "%s/%s", directory, segment_file_name(name).text);
    *out = path ? memory_copy_text(span_of(path)) : NULL;
    return *out ? STATUS_OK : fail_memory(t);
}

status directory_find_segment(task *t, void *context, segment_file wanted, size_t slack,
                              mapped_file **out, char **path) {
    TRY(path_of(t, context, wanted.name, path));
    status result = mapped_file_open(t, *path, slack, out);
    if (result != STATUS_OK) {
        memory_free(*path);
    }
    return result;
}

status directory_take_in(task *t, const char *directory, const manifest *m) {
    bool has_moved = false;
    for (size_t i = 0; i < m->count; i++) {
        segment *s = m->entries[i]->segment;
        char *path = NULL;
        if (!s->is_draft) {
            continue;
        }
        TRY(has_moved ? STATUS_OK : directory_create(t, directory));
        TRY(path_of(t, directory, s->name, &path));
        if (rename(s->path, path) != 0) {
            status failure = fail_with_errno(t, errno, "move a segment into place");
            memory_free(path);
            return failure;
        }
        memory_free(s->path);
        s->path = path;
        has_moved = true;
    }
    /* An earlier attempt may have made the directory, and then failed to sync its name. */
    TRY(has_moved ? file_sync_parent(t, directory) : STATUS_OK);
    return has_moved ? file_sync(t, directory) : STATUS_OK;
}

void directory_keep(const manifest *m) {
    for (size_t i = 0; i < m->count; i++) {
        m->entries[i]->segment->is_draft = false;
    }
}

void directory_drop_replaced(const manifest *before, const manifest *after) {
    for (size_t i = 0; i < before->count; i++) {
        const segment *s = before->entries[i]->segment;
        if (manifest_position(after, s) == after->count) {
            unlink(s->path);
        }
    }
}

static bool is_named(const manifest *m, const char *file) {
    for (size_t i = 0; i < m->count; i++) {
        if (strcmp(segment_file_name(m->entries[i]->segment->name).text, file) == 0) {
            return true;
        }
    }
    return false;
}

status directory_sweep(task *t, const char *directory, const manifest *m, const database *db) {
    const char **names = NULL;
    size_t count = 0;
    TRY(directory_list(t, directory, SEGMENT_SUFFIX, &names, &count));
    /* A power cut must not bring back a manifest that names them. */
    TRY(count > m->count ? database_sync(t, db) : STATUS_OK);
    directory_unmark(directory);
    for (size_t i = 0; i < count; i++) {
        if (!is_named(m, names[i])) {
            const char *path = task_format(t, "%s/%s", directory, names[i]);
            TRY(path ? STATUS_OK : STATUS_NO_MEMORY);
            unlink(path);
        }
    }
    return index_files_remove_foreign(t, directory, m->identity);
}
