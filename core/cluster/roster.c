#include "core/cluster/roster.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/store/registry.h"

static const double DOWN_SECONDS = 3;
static const double PIN_SECONDS = 10;

struct roster {
    pthread_mutex_t lock;
    size_t shards, count;
    node nodes[MOST_NODES]; /* by name */
};

status roster_create(task *t, size_t shards, roster **out) {
    TRY(TASK_NEW(t, *out, 1));
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->shards = shards;
    return STATUS_OK;
}

status check_node_name(task *t, const char *name) {
    return strlen(name) < NODE_NAME_BYTES
               ? check_stored_name(t, name)
               : fail(t, STATUS_INVALID, "name: expected at most %d bytes, received %zu",
                      NODE_NAME_BYTES - 1, strlen(name));
}

const char *node_state_name(node_state state) {
    static const char *const names[NODE_STATES] = {"down", "catching_up", "copying", "stalled",
                                                   "ready"};
    return names[state];
}

const char *node_state_phrase(node_state state) {
    static const char *const phrases[NODE_STATES] = {"down", "catching up",
                                                     "copying from a replica", "stalled", "ready"};
    return phrases[state];
}

/* These need the lock. */
static size_t locate(const roster *r, const char *name, bool *found) {
    size_t at = 0;
    while (at < r->count && strcmp(r->nodes[at].name, name) < 0) {
        at++;
    }
    *found = at < r->count && strcmp(r->nodes[at].name, name) == 0;
    return at;
}

/* NULL for what no node can be, or if there is no room. */
static node *find_or_add(roster *r, const char *name, uint32_t shard) {
    bool found = false;
    node *n = &r->nodes[locate(r, name, &found)];
    if (shard >= r->shards || strlen(name) >= NODE_NAME_BYTES ||
        (!found && r->count == MOST_NODES)) {
        return NULL;
    }
    if (!found) {
        memmove(n + 1, n, (size_t)(r->nodes + r->count++ - n) * sizeof *n);
        *n = (node){.heard_at = clock_seconds()};
        memcpy(n->name, name, strlen(name));
    }
    n->resume = n->shard == shard ? n->resume : 0;
    n->shard = shard;
    return n;
}

static node_state state_of(const node *n) {
    return clock_seconds() > n->heard_at + DOWN_SECONDS ? NODE_DOWN : n->state;
}

bool roster_note_pulse(roster *r, const node *heard) {
    pthread_mutex_lock(&r->lock);
    node *n = find_or_add(r, heard->name, heard->shard);
    bool is_news = n && (state_of(n) != heard->state || n->run != heard->run);
    if (n) {
        n->run = heard->run;
        n->applied = heard->applied;
        n->state = heard->state;
        n->pins = heard->pins;
        n->heard_at = clock_seconds();
    }
    pthread_mutex_unlock(&r->lock);
    return is_news;
}

void roster_note_report(roster *r, const char *name, uint32_t shard, uint64_t resume) {
    pthread_mutex_lock(&r->lock);
    node *n = find_or_add(r, name, shard);
    if (n) {
        n->is_member = true;
        n->resume = resume;
        n->applied = max_size(n->applied, resume - (resume > 0));
    }
    pthread_mutex_unlock(&r->lock);
}

void roster_forget(roster *r, const char *name) {
    bool found = false;
    pthread_mutex_lock(&r->lock);
    node *n = &r->nodes[locate(r, name, &found)];
    if (found) {
        memmove(n, n + 1, (size_t)(r->nodes + --r->count - n) * sizeof *n);
    }
    pthread_mutex_unlock(&r->lock);
}

status roster_list(task *t, roster *r, node **nodes, size_t *count) {
    pthread_mutex_lock(&r->lock);
    status result = TASK_RESERVE(t, *nodes, r->count);
    *count = result == STATUS_OK ? r->count : 0;
    for (size_t i = 0; i < *count; i++) {
        (*nodes)[i] = r->nodes[i];
        (*nodes)[i].state = state_of(&r->nodes[i]);
    }
    pthread_mutex_unlock(&r->lock);
    return result;
}

double roster_silence(roster *r, uint64_t run) {
    double seconds = INFINITY;
    pthread_mutex_lock(&r->lock);
    for (const node *n = r->nodes; n < r->nodes + r->count; n++) {
        seconds = n->run == run && n->state != NODE_DOWN ? clock_seconds() - n->heard_at : seconds;
    }
    pthread_mutex_unlock(&r->lock);
    return seconds;
}

uint64_t roster_eldest(roster *r) {
    uint64_t run = 0;
    pthread_mutex_lock(&r->lock);
    for (const node *n = r->nodes; n < r->nodes + r->count && run == 0; n++) {
        run = state_of(n) == NODE_READY ? n->run : 0;
    }
    pthread_mutex_unlock(&r->lock);
    return run;
}

static bool is_pinned(const pin_set *pins, uint64_t head, uint64_t replaced_at) {
    bool is_kept = replaced_at > pins->floor;
    for (size_t i = 0; i < pins->count; i++) {
        is_kept |= pins->heads[i] == head;
    }
    return is_kept;
}

bool roster_pins(roster *r, uint64_t head, uint64_t replaced_at) {
    bool is_kept = false;
    double now = clock_seconds();
    pthread_mutex_lock(&r->lock);
    for (const node *n = r->nodes; n < r->nodes + r->count && !is_kept; n++) {
        is_kept = n->state != NODE_DOWN && now < n->heard_at + PIN_SECONDS &&
                  is_pinned(&n->pins, head, replaced_at);
    }
    pthread_mutex_unlock(&r->lock);
    return is_kept;
}

/* How far two of the shard's nodes have got, or its only one. */
static uint64_t kept_twice(const roster *r, size_t shard) {
    uint64_t best[2] = {0, 0};
    size_t members = 0;
    for (const node *n = r->nodes; n < r->nodes + r->count; n++) {
        if (n->is_member && n->shard == shard) {
            best[1] = max_size(best[1], min_size(best[0], n->resume));
            best[0] = max_size(best[0], n->resume);
            members++;
        }
    }
    return best[members > 1];
}

uint64_t roster_first_needed(roster *r, double absence_seconds) {
    uint64_t first = UINT64_MAX;
    pthread_mutex_lock(&r->lock);
    for (size_t shard = 0; shard < r->shards; shard++) {
        first = min_size(first, kept_twice(r, shard));
    }
    for (const node *n = r->nodes; n < r->nodes + r->count; n++) {
        first =
            clock_seconds() < n->heard_at + absence_seconds ? min_size(first, n->resume) : first;
    }
    pthread_mutex_unlock(&r->lock);
    return first;
}

void roster_put_members(roster *r, buffer *out) {
    pthread_mutex_lock(&r->lock);
    for (const node *n = r->nodes; n < r->nodes + r->count; n++) {
        if (n->is_member) {
            wire_put_text(out, n->name);
            wire_put(out, n->shard);
            wire_put(out, n->resume);
        }
    }
    pthread_mutex_unlock(&r->lock);
    wire_put_text(out, "");
}

void roster_take_members(roster *r, wire_reader *in) {
    for (const char *name; (name = wire_take_text(in))[0];) {
        uint32_t shard = (uint32_t)wire_take_below(in, MOST_SHARDS);
        roster_note_report(r, name, shard, wire_take(in));
    }
}
