/* Fails the Nth allocation or disk call of akin and of SQLite, on orders that a test writes to the
 * file named by INJECTOR_ORDERS. injector.py is the other side. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/faults/sync_recorder.h"

typedef enum {
    CALL_ALLOCATE = 1,
    CALL_THREAD = 2,
    CALL_WRITE = 4,
    CALL_SYNC = 8,
    CALL_SQLITE_ALLOCATE = 16
} call_kind;
typedef enum { FAIL_ONCE, FAIL_FROM_THEN_ON, DIE } failure;

static struct {
    atomic_int kinds;      /* of the calls that count */
    atomic_int calls_left; /* until the one that fails */
    atomic_int failure;
    atomic_int struck; /* the kinds that have failed */
    atomic_int syncs;  /* that have been recorded */
} * orders;

static bool must_fail(call_kind kind) {
    if (!orders || !(orders->kinds & (int)kind)) {
        return false;
    }
    int left = --orders->calls_left;
    if (left > 0 || (left < 0 && orders->failure == FAIL_ONCE)) {
        return false;
    }
    orders->struck |= (int)kind;
    if (orders->failure == DIE) {
        raise(SIGKILL);
    }
    int disk_error = orders->failure == FAIL_ONCE ? EIO : ENOSPC;
    errno = kind & (CALL_WRITE | CALL_SYNC) ? disk_error : ENOMEM;
    return true;
}

/* The linker and the C library set these names. */
/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t bytes);
int __real_posix_memalign(void **out, size_t alignment, size_t bytes);
int __real_pthread_create(pthread_t *out, const pthread_attr_t *settings, void *(*run)(void *),
                          void *context);

void *__wrap_malloc(size_t bytes) {
    return must_fail(CALL_ALLOCATE) ? NULL : __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail(CALL_ALLOCATE) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t bytes) {
    return must_fail(CALL_ALLOCATE) ? NULL : __real_realloc(memory, bytes);
}

int __wrap_posix_memalign(void **out, size_t alignment, size_t bytes) {
    return must_fail(CALL_ALLOCATE) ? ENOMEM : __real_posix_memalign(out, alignment, bytes);
}

int __wrap_pthread_create(pthread_t *out, const pthread_attr_t *settings, void *(*run)(void *),
                          void *context) {
    return must_fail(CALL_THREAD) ? EAGAIN : __real_pthread_create(out, settings, run, context);
}

/* Defined here, the rest take the place of the C library's for SQLite too. */

ssize_t write(int file, const void *bytes, size_t size) {
    struct stat info;
    bool is_data = file > STDERR_FILENO && fstat(file, &info) == 0 && S_ISREG(info.st_mode);
    return is_data && must_fail(CALL_WRITE) ? -1 : syscall(SYS_write, file, bytes, size);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t at) {
    return must_fail(CALL_WRITE) ? -1 : syscall(SYS_pwrite64, file, bytes, size, at);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t at) {
    return pwrite64(file, bytes, size, at);
}

int ftruncate64(int file, off64_t size) {
    return must_fail(CALL_WRITE) ? -1 : (int)syscall(SYS_ftruncate, file, size);
}

int rename(const char *from, const char *to) {
    return must_fail(CALL_WRITE) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

/* Only a power cut could tell a real sync from none, so the tests do not wait for one. */
int fsync(int file) {
    if (must_fail(CALL_SYNC)) {
        return -1;
    }
    record_sync(file, &orders->syncs);
    return 0;
}

int sync_file_range(int file, off64_t at, off64_t size, unsigned flags) {
    (void)file, (void)at, (void)size, (void)flags;
    return 0;
}

int fdatasync(int file) {
    return fsync(file);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-*) */

static sqlite3_mem_methods sqlite_heap;

static void *allocate_for_sqlite(int bytes) {
    return must_fail(CALL_SQLITE_ALLOCATE) ? NULL : sqlite_heap.xMalloc(bytes);
}

static void *resize_for_sqlite(void *memory, int bytes) {
    return must_fail(CALL_SQLITE_ALLOCATE) ? NULL : sqlite_heap.xRealloc(memory, bytes);
}

__attribute__((constructor)) static void install(void) {
    const char *path = getenv("INJECTOR_ORDERS");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file < 0 || shared == MAP_FAILED) {
        perror("INJECTOR_ORDERS");
        _exit(EXIT_FAILURE);
    }
    close(file);
    orders = shared;
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_heap);
    sqlite3_mem_methods failing = sqlite_heap;
    failing.xMalloc = allocate_for_sqlite;
    failing.xRealloc = resize_for_sqlite;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &failing);
}
