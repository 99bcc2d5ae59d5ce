#include "core/base/memory.h"
#include "core/cluster/state.h"
#include "core/collection/replica.h"

session *session_find(cluster *cl, session_kind kind, uint64_t id) {
    session *s = TAILQ_FIRST(&cl->sessions);
    while (s && (s->id != id || s->kind != kind)) {
        s = TAILQ_NEXT(s, link);
    }
    return s;
}

status session_open(task *t, cluster *cl, session model, session **out) {
    session *s = *out = memory_allocate(1, sizeof *s);
    if (!s) {
        return fail_memory(t);
    }
    *s = model;
    s->opened_at = clock_seconds();
    task_start(&s->own, t->runtime);
    pthread_mutex_lock(&cl->lock);
    TAILQ_INSERT_TAIL(&cl->sessions, s, link);
    pthread_mutex_unlock(&cl->lock);
    return STATUS_OK;
}

/* A draft that has been installed is no longer the session's collection. */
static void release(cluster *cl, session *s) {
    pthread_mutex_lock(&cl->lock);
    collection *draft = s->kind == SESSION_DRAFT ? s->collection : NULL;
    s->collection = NULL;
    pthread_mutex_unlock(&cl->lock);
    if (draft) {
        draft_close(draft);
    }
    task_finish(&s->own);
    buffer_free(&s->bytes);
}

void session_fail(task *t, cluster *cl, session *s, status failure) {
    release(cl, s);
    s->failure = fail(&s->own, failure, "%s", t->message);
}

static void end(cluster *cl, session *s) {
    release(cl, s);
    pthread_mutex_lock(&cl->lock);
    TAILQ_REMOVE(&cl->sessions, s, link);
    pthread_mutex_unlock(&cl->lock);
    memory_free(s);
}

void session_end(cluster *cl, uint64_t id) {
    session *s = TAILQ_FIRST(&cl->sessions);
    while (s && s->id != id) {
        s = TAILQ_NEXT(s, link);
    }
    if (s) {
        end(cl, s);
    }
}

void sessions_end_all(cluster *cl) {
    for (session *s = TAILQ_FIRST(&cl->sessions), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        end(cl, s);
    }
}

void sessions_end_before(cluster *cl, uint64_t owner, uint64_t sequence) {
    for (session *s = TAILQ_FIRST(&cl->sessions), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        if (s->owner == owner && s->kind != SESSION_TURN && s->first_sequence < sequence) {
            end(cl, s);
        }
    }
}

uint64_t sessions_first_needed(cluster *cl, uint64_t next) {
    const session *s = NULL;
    TAILQ_FOREACH (s, &cl->sessions, link) {
        next = s->kind == SESSION_TURN ? next : min_size(next, s->first_sequence);
    }
    return next;
}

status session_highest_id(task *t, cluster *cl, collection *c, uint64_t import, bool *found,
                          uint64_t *highest) {
    const snapshot *now = NULL;
    const session *s = NULL;
    TRY(collection_local_snapshot(t, c, &now));
    TRY(snapshot_highest_id(t, now, found, highest));
    pthread_mutex_lock(&cl->lock);
    TAILQ_FOREACH (s, &cl->sessions, link) {
        if (s->has_promised_ids && s->subject == snapshot_head(now).origin && s->id != import) {
            *highest = max_size(*found ? *highest : 0, s->highest_promised_id);
            *found = true;
        }
    }
    pthread_mutex_unlock(&cl->lock);
    return STATUS_OK;
}
