#include "tests/faults/sync_recorder.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *ledger;
static FILE *names;

static const char *ledger_path(uintmax_t number, const char *suffix, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%ju.%s", ledger, number, suffix);
    return path;
}

/* A link keeps each file's inode from being given to another. */
static int note_name(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)walk;
    char pin[PATH_MAX];
    if (type == FTW_F) {
        linkat(AT_FDCWD, path, AT_FDCWD, ledger_path(info->st_ino, "inode", pin), 0);
    }
    if (type == FTW_F || type == FTW_D) {
        fprintf(names, "%ju %s%s\n", (uintmax_t)info->st_ino, path, type == FTW_D ? "/" : "");
    }
    return 0;
}

static void copy_contents(int file, const char *path) {
    int copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    off_t at = 0;
    while (sendfile(copy, file, &at, INT_MAX) > 0) {
    }
    close(copy);
}

void record_sync(int file, atomic_int *count) {
    const char *data = getenv("RECORDER_DATA");
    struct stat info;
    char path[PATH_MAX];
    if (!data || fstat(file, &info) != 0) {
        return;
    }
    pthread_mutex_lock(&lock);
    ledger = getenv("RECORDER_LEDGER");
    names = fopen(ledger_path((uintmax_t)*count, "names", path), "we");
    if (!names) {
        abort();
    }
    fprintf(names, "%ju\n", (uintmax_t)info.st_ino);
    nftw(data, note_name, 8, FTW_PHYS);
    fclose(names);
    if (S_ISREG(info.st_mode)) {
        copy_contents(file, ledger_path((uintmax_t)*count, "bytes", path));
    }
    ++*count;
    pthread_mutex_unlock(&lock);
}
