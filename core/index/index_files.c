#include "core/index/index_files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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
                       home.identity, (uint64_t)field->index, file.model, file.first_ordinal,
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
            words[VECTOR] == field->index) {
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
