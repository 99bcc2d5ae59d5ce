#include "core/index/index_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/store/folder.h"

#define SUFFIX ".index"
#define WORD "%016" PRIx64

/* A name is these words, each followed by one character. */
enum { IDENTITY, VECTOR, MODEL, FIRST, END, WORDS };
enum { WORD_BYTES = 17 };

static bool read_name(const char *name, uint64_t words[WORDS]) {
    if (strlen(name) != WORDS * WORD_BYTES - 1 + strlen(SUFFIX)) {
        return false;
    }
    for (size_t i = 0; i < WORDS; i++) {
        words[i] = strtoull(name + i * WORD_BYTES, NULL, 16);
    }
    return true;
}

status index_file_path(task *t, const vector_field *field, index_file file, const char **out) {
    collection_home home = snapshot_home(field->snapshot);
    *out = task_format(t, "%s/" WORD "-" WORD "-" WORD "-" WORD "-" WORD SUFFIX, home.directory,
                       home.identity, field->spec.key, file.model, file.first_ordinal,
                       file.end_ordinal);
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

status index_files_list(task *t, const vector_field *field, index_file **files, size_t *count) {
    collection_home home = snapshot_home(field->snapshot);
    const char **names = NULL;
    size_t name_count = 0;
    TRY(directory_list(t, home.directory, SUFFIX, &names, &name_count));
    TRY(TASK_RESERVE(t, *files, name_count));
    *count = 0;
    for (size_t i = 0; i < name_count; i++) {
        uint64_t words[WORDS];
        if (read_name(names[i], words) && words[IDENTITY] == home.identity &&
            words[VECTOR] == field->spec.key) {
            (*files)[(*count)++] = (index_file){words[MODEL], words[FIRST], words[END]};
        }
    }
    return STATUS_OK;
}

status index_files_keep_only(task *t, const vector_field *field, const index_file *kept,
                             size_t count) {
    index_file *files = NULL;
    size_t file_count = 0;
    TRY(index_files_list(t, field, &files, &file_count));
    for (size_t i = 0; i < file_count; i++) {
        size_t at = 0;
        while (at < count && memcmp(&kept[at], &files[i], sizeof *kept) != 0) {
            at++;
        }
        const char *path = NULL;
        if (at == count) {
            TRY(index_file_path(t, field, files[i], &path));
            unlink(path);
        }
    }
    return STATUS_OK;
}

status index_files_remove_foreign(task *t, const char *directory, uint64_t identity) {
    const char **names = NULL;
    size_t count = 0;
    TRY(directory_list(t, directory, SUFFIX, &names, &count));
    for (size_t i = 0; i < count; i++) {
        uint64_t words[WORDS];
        if (!read_name(names[i], words) || words[IDENTITY] != identity) {
            const char *path = task_format(t, "%s/%s", directory, names[i]);
            TRY(path ? STATUS_OK : STATUS_NO_MEMORY);
            unlink(path);
        }
    }
    return STATUS_OK;
}

status index_file_read(task *t, const vector_field *field, index_file name, void *out,
                       size_t size) {
    const char *path = NULL;
    TRY(index_file_path(t, field, name, &path));
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        (void)file_range_read(t, (file_range){file, 0, size}, out);
        close(file);
    }
    return STATUS_OK;
}

static status prepare_place(task *t, const vector_field *field, index_file name,
                            const char **path) {
    TRY(directory_create(t, snapshot_home(field->snapshot).directory));
    return index_file_path(t, field, name, path);
}

status index_file_write(task *t, const vector_field *field, index_file name, span bytes) {
    const char *path = NULL;
    TRY(prepare_place(t, field, name, &path));
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0) {
        return fail_with_errno(t, errno, "save an index");
    }
    status result = file_write(t, file, bytes);
    close(file);
    return result;
}

status index_part_save(task *t, index_part *part, const vector_field *field, index_file name) {
    const char *path = NULL;
    if (part->is_saved) {
        return STATUS_OK;
    }
    if (part->draft_path) {
        TRY(prepare_place(t, field, name, &path));
        TRY(rename(part->draft_path, path) == 0 ? STATUS_OK
                                                : fail_with_errno(t, errno, "save an index"));
    } else {
        TRY(index_file_write(t, field, name, (span){part->file->data, part->file->size}));
    }
    memory_free(part->draft_path);
    part->draft_path = NULL;
    part->is_saved = true;
    return STATUS_OK;
}

void index_part_close(index_part *part) {
    mapped_file_close(part->file);
    if (part->draft_path) {
        unlink(part->draft_path);
    }
    memory_free(part->draft_path);
}
