/* Which installed files have a connection open. Each connection costs two descriptors and a page
 * cache, so few stay open, and a file is connected again when it is next used. */
#include <pthread.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/base/wait.h"
#include "core/store/connection.h"

enum { MOST_CONNECTIONS = 96, SHARE_OF_MEMORY = 8 };

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_changed = PTHREAD_COND_INITIALIZER;
/* The longest idle first. */
static TAILQ_HEAD(, database) idle = TAILQ_HEAD_INITIALIZER(idle);
static size_t places_taken; /* by the idle, and by those in use */

/* With the lock, which it lets go of meanwhile: closing writes the WAL back. */
static void close_longest_idle(void) {
    database *db = TAILQ_FIRST(&idle);
    TAILQ_REMOVE(&idle, db, idle_link);
    db->use = DATABASE_CLOSING;
    pthread_mutex_unlock(&pool_lock);
    database_disconnect(db);
    pthread_mutex_lock(&pool_lock);
    db->use = DATABASE_UNPOOLED;
    places_taken--;
    pthread_cond_broadcast(&pool_changed);
}

/* With the lock. */
static void leave_idle_list(database *db) {
    while (db->use == DATABASE_CLOSING) {
        pthread_cond_wait(&pool_changed, &pool_lock);
    }
    if (db->use == DATABASE_IDLE) {
        TAILQ_REMOVE(&idle, db, idle_link);
        db->use = DATABASE_BUSY;
    }
}

/* With the lock. */
static bool do_idle_take_too_much(void) {
    size_t share = memory_limit() / SHARE_OF_MEMORY;
    return !TAILQ_EMPTY(&idle) && share > 0 && database_memory_bytes() > share;
}

static status take_place(task *t, database *db) {
    leave_idle_list(db);
    while (db->use != DATABASE_BUSY) {
        if (places_taken < MOST_CONNECTIONS && !do_idle_take_too_much()) {
            places_taken++;
            db->use = DATABASE_BUSY;
        } else if (!TAILQ_EMPTY(&idle)) {
            close_longest_idle();
        } else {
            TRY(task_wait(t, &pool_changed, &pool_lock));
        }
    }
    return STATUS_OK;
}

status database_begin_use(task *t, database *db) {
    status result = STATUS_OK;
    if (db->use_depth == 0 && db->is_pooled) {
        pthread_mutex_lock(&pool_lock);
        result = take_place(t, db);
        pthread_mutex_unlock(&pool_lock);
    }
    TRY(result);
    db->use_depth++;
    result = database_connect(t, db);
    if (result != STATUS_OK) {
        database_end_use(db);
    }
    return result;
}

/* With the lock. */
static void give_up_place(database *db) {
    places_taken -= db->use == DATABASE_BUSY;
    db->use = DATABASE_UNPOOLED;
}

void database_end_use(database *db) {
    if (--db->use_depth > 0 || !db->is_pooled) {
        return;
    }
    pthread_mutex_lock(&pool_lock);
    /* Connecting again would recover the commit that was reported as failed. */
    if (!db->connection || db->is_in_doubt) {
        give_up_place(db);
    } else {
        db->use = DATABASE_IDLE;
        db->idle_since = clock_seconds();
        TAILQ_INSERT_TAIL(&idle, db, idle_link);
    }
    pthread_cond_broadcast(&pool_changed);
    pthread_mutex_unlock(&pool_lock);
}

void database_leave_pool(database *db) {
    pthread_mutex_lock(&pool_lock);
    leave_idle_list(db);
    give_up_place(db);
    pthread_cond_broadcast(&pool_changed);
    pthread_mutex_unlock(&pool_lock);
}

void database_close_idle(double seconds) {
    pthread_mutex_lock(&pool_lock);
    while (!TAILQ_EMPTY(&idle) && TAILQ_FIRST(&idle)->idle_since + seconds <= clock_seconds()) {
        close_longest_idle();
    }
    pthread_mutex_unlock(&pool_lock);
}
