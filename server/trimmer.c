/* malloc keeps what is freed, in each of its arenas. The memory limit no longer counts that, but
 * the kernel does. So a thread hands it back: at once near the limit, and else now and then.
 * It also closes the SQLite connections that have gone idle. */
#include "server/trimmer.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>

#include "config/machine.h"
#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/store/database.h"

enum {
    /* Larger blocks go straight back to the kernel. They are huge pages, so cheap to get again. */
    MAPPED_FROM = 4 << 20,
    MOST_ARENAS = 32,
    WORTHWHILE_BYTES = 16 << 20,
    BUSY_LOOK_NANOSECONDS = 50000000,
    IDLE_LOOK_NANOSECONDS = 500000000,
    IDLE_CONNECTION_SECONDS = 5,
    CALM_SECONDS = 10
};

typedef struct {
    pthread_t thread;
    sem_t stop;
} trimmer;

/* Memory that is allocated but not yet touched would make it negative. */
static double resident_beyond(size_t counted) {
    return fmax(0, (double)machine_resident_bytes() - (double)counted);
}

/* False once it is told to stop. */
static bool await_next_look(trimmer *self, bool is_idle) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (is_idle ? IDLE_LOOK_NANOSECONDS : BUSY_LOOK_NANOSECONDS);
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return sem_timedwait(&self->stop, &until) != 0;
}

static void *keep_trimming(void *self) {
    double unavoidable = resident_beyond(memory_in_use());
    double trimmed_at = clock_seconds();
    size_t counted = 0;
    double changed_at = trimmed_at;
    while (await_next_look(self, clock_seconds() > changed_at + CALM_SECONDS)) {
        database_close_idle(IDLE_CONNECTION_SECONDS);
        changed_at = counted == memory_in_use() ? changed_at : clock_seconds();
        counted = memory_in_use();
        double uncounted = resident_beyond(counted);
        bool is_tight = uncounted + (double)counted > 0.75 * (double)memory_limit();
        bool is_due = is_tight || clock_seconds() > trimmed_at + CALM_SECONDS;
        unavoidable = fmin(unavoidable, uncounted);
        if (is_due && uncounted > unavoidable + WORTHWHILE_BYTES) {
            malloc_trim(0);
            trimmed_at = clock_seconds();
            /* What was freed during the trim is not unavoidable. */
            unavoidable = resident_beyond(max_size(counted, memory_in_use()));
        }
    }
    return NULL;
}

static void stop(void *object) {
    trimmer *self = object;
    sem_post(&self->stop);
    pthread_join(self->thread, NULL);
}

status trimmer_start(task *t) {
    mallopt(M_MMAP_THRESHOLD, MAPPED_FROM);
    mallopt(M_TRIM_THRESHOLD, 2 * MAPPED_FROM);
    /* Each arena may keep up to that threshold at its top, where no trim reaches. */
    mallopt(M_ARENA_MAX, (int)min_size(2 * machine_processors(), MOST_ARENAS));
    trimmer *self = NULL;
    TRY(TASK_NEW(t, self, 1));
    sem_init(&self->stop, 0, 0);
    int error = pthread_create(&self->thread, NULL, keep_trimming, self);
    if (error != 0) {
        return fail(t, STATUS_NO_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    return task_defer(t, stop, self);
}
