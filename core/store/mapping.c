#include "core/store/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* Each takes two of the 65,530 that Linux allows a process by default. */
enum { MOST_MAPPINGS = 24000, HUGE_PAGE = 2 << 20 };

struct mapping {
    char *_Atomic data; /* NULL while the entry is free */
    atomic_size_t size;
    atomic_bool is_lost;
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

static void *map_zeros(void *at, size_t size) {
    return mmap(at, size, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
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
            if (map_zeros(data, size) != MAP_FAILED) {
                errno = error;
                return;
            }
        }
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static mapping *take_entry(void) {
    pthread_mutex_lock(&table_lock);
    if (entries_used == 0) {
        struct sigaction action = {.sa_sigaction = survive_lost_page, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &earlier_action);
    }
    mapping *m = free_entries;
    if (m) {
        free_entries = m->next_free;
    } else if (entries_used < MOST_MAPPINGS) {
        m = &mappings[entries_used++];
    }
    mapped += m != NULL;
    pthread_mutex_unlock(&table_lock);
    return m;
}

void mapping_destroy(mapping *m) {
    m->data = NULL;
    if (m->reserved != MAP_FAILED) {
        munmap(m->reserved, m->reserved_bytes);
    }
    pthread_mutex_lock(&table_lock);
    m->next_free = free_entries;
    free_entries = m;
    mapped--;
    pthread_mutex_unlock(&table_lock);
}

status mapping_create(task *t, file_range bytes, size_t slack, mapping **out) {
    size_t size = bytes.size;
    mapping *m = take_entry();
    if (!m) {
        return fail(t, STATUS_NO_MEMORY, "all %d mappings are in use", MOST_MAPPINGS);
    }
    m->is_lost = false;
    m->size = size;
    m->reserved_bytes = size + slack + HUGE_PAGE;
    m->reserved = map_zeros(NULL, m->reserved_bytes);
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

size_t mapping_count(void) {
    return mapped;
}
