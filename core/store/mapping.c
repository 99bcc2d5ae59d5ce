#include "core/store/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each takes two of the 65,530 that Linux allows a process by default. */
enum { MOST_MAPPINGS = 24000, HUGE_PAGE = 2 << 20 };

struct mapping {
    char *_Atomic data; /* NULL while the entry is free */
    atomic_size_t size;
    atomic_bool is_lost, was_written;
    int watch; /* under the lock; the same for each mapping of a file, and -1 for none */
    char *reserved;
    size_t reserved_bytes;
    mapping *next_free;
};

/* A fixed table, so that the handler can search it without a lock. */
static mapping mappings[MOST_MAPPINGS];
static atomic_size_t entries_used, mapped;
static mapping *free_entries;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction earlier_action;
static int write_events;

enum { ZEROS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

/* The system swaps each page whole under its readers, who ask afterwards whether the file was lost.
 * ThreadSanitizer's wrapper of mmap() would count that as a plain write. */
static bool replace_with_zeros(void *at, size_t size) {
    return syscall(SYS_mmap, at, size, (long)PROT_READ, (long)(ZEROS | MAP_FIXED), -1L, 0L) != -1;
}

/* On return the faulting read runs again: on zeros, or into the earlier action. */
static void survive_lost_page(int number, siginfo_t *fault, void *context) {
    (void)context;
    int error = errno;
    for (mapping *m = mappings; m < mappings + entries_used; m++) {
        char *data = m->data;
        size_t size = m->size;
        if (data && (uintptr_t)fault->si_addr - (uintptr_t)data < size && data == m->data) {
            m->is_lost = true;
            if (replace_with_zeros(data, size)) {
                errno = error;
                return;
            }
        }
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

/* With the lock. */
static void read_write_events(void) {
    /* An event about a file carries no name, so all have one size. */
    struct inotify_event event;
    while (read(write_events, &event, sizeof event) == sizeof event) {
        for (size_t i = 0; event.mask & IN_MODIFY && i < entries_used; i++) {
            if (mappings[i].watch == event.wd) {
                mappings[i].was_written = true;
            }
        }
    }
}

void mapping_notice_writes(void) {
    if (mapped > 0) {
        pthread_mutex_lock(&table_lock);
        read_write_events();
        pthread_mutex_unlock(&table_lock);
    }
}

/* With the lock. */
static void stop_watching(mapping *m) {
    size_t sharers = 0;
    for (size_t i = 0; i < entries_used; i++) {
        sharers += mappings[i].watch == m->watch;
    }
    if (sharers == 1) {
        inotify_rm_watch(write_events, m->watch);
    }
    m->watch = -1;
    /* Removing a watch is an event too, and a full queue would drop those that matter. */
    read_write_events();
}

static mapping *take_entry(const char *path) {
    pthread_mutex_lock(&table_lock);
    if (entries_used == 0) {
        struct sigaction action = {.sa_sigaction = survive_lost_page, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &earlier_action);
        write_events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    }
    mapping *m = free_entries;
    if (m) {
        free_entries = m->next_free;
    } else if (entries_used < MOST_MAPPINGS) {
        m = &mappings[entries_used++];
    }
    if (m) {
        m->is_lost = m->was_written = false;
        m->watch = inotify_add_watch(write_events, path, IN_MODIFY);
        mapped++;
    }
    pthread_mutex_unlock(&table_lock);
    return m;
}

void mapping_destroy(mapping *m) {
    m->data = NULL;
    if (m->reserved != MAP_FAILED) {
        munmap(m->reserved, m->reserved_bytes);
    }
    pthread_mutex_lock(&table_lock);
    stop_watching(m);
    m->next_free = free_entries;
    free_entries = m;
    mapped--;
    pthread_mutex_unlock(&table_lock);
}

status mapping_create(task *t, const char *path, file_range bytes, size_t slack, mapping **out) {
    size_t size = bytes.size;
    mapping *m = take_entry(path);
    if (!m) {
        return fail(t, STATUS_NO_MEMORY, "all %d mappings are in use", MOST_MAPPINGS);
    }
    m->size = size;
    m->reserved_bytes = size + slack + HUGE_PAGE;
    m->reserved = mmap(NULL, m->reserved_bytes, PROT_READ, ZEROS, -1, 0);
    /* Aligned, so that the kernel can map the file's cache with huge pages. */
    char *data =
        m->reserved + (round_up((uintptr_t)m->reserved, HUGE_PAGE) - (uintptr_t)m->reserved);
    if (m->reserved == MAP_FAILED || mmap(data, size, PROT_READ, MAP_SHARED | MAP_FIXED, bytes.file,
                                          (off_t)bytes.offset) == MAP_FAILED) {
        status failure = fail_with_errno(t, errno, "map a file");
        mapping_destroy(m);
        return failure;
    }
    m->data = data;
    *out = m;
    return STATUS_OK;
}

const char *mapping_data(const mapping *m) {
    return m->data;
}

bool mapping_is_lost(const mapping *m) {
    return m->is_lost;
}

bool mapping_was_written(const mapping *m) {
    return m->was_written;
}

size_t mapping_count(void) {
    return mapped;
}
