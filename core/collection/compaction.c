/* When a collection is compacted, and on which thread. rewrite.c does the work. */
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/collection/collection_state.h"

/* Compaction starts when a quarter of a collection is waste, so each byte written is rewritten
 * three times at most. */
enum { LIVE_PER_DEAD = 3, LEAST_WASTE = 1 << 20, RETRY_SECONDS = 30 };
enum { POLL_NANOSECONDS = 50 * 1000 * 1000 };

static size_t waste(const collection *c, size_t *live_bytes) {
    size_t dead_bytes = 0;
    generation_weigh(c->generation, live_bytes, &dead_bytes);
    return dead_bytes - min_size(dead_bytes, c->importing_bytes);
}

/* With the turn and the lock. */
static bool is_due(const collection *c) {
    const compactor *state = &c->compactor;
    size_t live_bytes = 0;
    size_t wasted = waste(c, &live_bytes);
    bool is_resting = wasted < 2 * state->failed_at_bytes &&
                      clock_seconds() < state->failed_at_seconds + RETRY_SECONDS;
    return state->is_allowed && state->waiting_pins == 0 && !is_resting && wasted >= LEAST_WASTE &&
           wasted >= live_bytes / LIVE_PER_DEAD;
}

static status wait_for_pins(task *t, collection *c) {
    pthread_mutex_lock(&c->lock);
    while (c->compactor.pins > 0 && !task_is_over(t)) {
        pthread_cond_wait(&c->changed, &c->lock);
    }
    pthread_mutex_unlock(&c->lock);
    return task_check(t);
}

/* Returns whether to go again: the writes made meanwhile leave waste of their own. */
static bool compact_once(task *t, collection *c) {
    compactor *state = &c->compactor;
    status result = wait_for_pins(t, c);
    double start = clock_seconds();
    if (result == STATUS_OK) {
        result = collection_rewrite(t, c);
    }
    task_finish(t);
    if (result == STATUS_OK) {
        log_write(LOG_DEBUG, "collection \"%s\": compacted in %.3f s", c->name,
                  clock_seconds() - start);
    } else if (result != STATUS_CANCELLED) {
        log_write(LOG_WARNING, "collection \"%s\": compaction will be tried again: %s", c->name,
                  t->message);
    }
    turn_take(c);
    pthread_mutex_lock(&c->lock);
    size_t live_bytes = 0;
    state->failed_at_bytes = result == STATUS_OK ? 0 : waste(c, &live_bytes);
    state->failed_at_seconds = clock_seconds();
    bool is_due_again = state->is_running = result == STATUS_OK && is_due(c);
    /* Not turn_give_back(), which could start a successor that waits for this thread. */
    c->is_turn_taken = false;
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
    return is_due_again;
}

static void *run_compactor(void *context) {
    collection *c = context;
    while (compact_once(&c->compactor.task, c)) {
    }
    return NULL;
}

void compaction_consider(collection *c) {
    compactor *state = &c->compactor;
    if (state->is_running || !is_due(c)) {
        return;
    }
    if (state->needs_joining) {
        pthread_join(state->thread, NULL);
    }
    task_start(&state->task, c->runtime);
    state->is_running = pthread_create(&state->thread, NULL, run_compactor, c) == 0;
    state->needs_joining = state->is_running;
}

void compaction_allow(collection *c, bool is_allowed) {
    compactor *state = &c->compactor;
    pthread_mutex_lock(&c->lock);
    state->is_allowed = is_allowed;
    bool must_join = !is_allowed && state->needs_joining;
    if (must_join) {
        state->needs_joining = false;
        task_cancel(&state->task);
        pthread_cond_broadcast(&c->changed);
    }
    pthread_mutex_unlock(&c->lock);
    if (must_join) {
        pthread_join(state->thread, NULL);
    }
}

static void unpin(void *object) {
    collection *c = object;
    pthread_mutex_lock(&c->lock);
    c->compactor.pins--;
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
    collection_release(c);
}

static void wait_a_moment(collection *c) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += POLL_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_timedwait(&c->changed, &c->lock, &until);
}

status compaction_pin(task *t, collection *c) {
    compactor *state = &c->compactor;
    pthread_mutex_lock(&c->lock);
    state->waiting_pins++;
    while (state->is_running && !task_is_over(t)) {
        wait_a_moment(c);
    }
    state->waiting_pins--;
    state->pins++;
    pthread_mutex_unlock(&c->lock);
    collection_retain(c);
    TRY(task_defer(t, unpin, c));
    return task_check(t);
}
