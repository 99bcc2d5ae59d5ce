#include "core/vectors/leaf/listing.h"

#include <pthread.h>

#include "core/base/memory.h"
#include "core/vectors/leaf/listed_draws.h"
#include "core/vectors/leaf/lists.h"

/* Shorter lists are made again, with the chunks that have come after them. */
enum { KEPT_FROM_CHUNKS = LEAF_LISTS_MOST_CHUNKS / 2 + 1 };

/* Held by the tables that use them, and by their first chunk. */
struct shared_lists {
    atomic_size_t holders;
    leaf_lists lists;
    uint64_t chunk_ids[LEAF_LISTS_MOST_CHUNKS];
    size_t bytes;
    void *memory;
    draws_keeper draws;
};

struct listing {
    pthread_mutex_t lock;
    size_t count;
    atomic_size_t decided; /* so many chunks; changed under the lock */
    shared_lists *from_chunk[];
};

/* Guards what the chunks keep, since tables of several ages share them. */
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

void shared_lists_release(shared_lists *lists) {
    if (lists && atomic_fetch_sub(&lists->holders, 1) == 1) {
        draws_keeper_clear(&lists->draws);
        memory_free(lists->memory);
        memory_free(lists);
    }
}

status listing_create(task *t, size_t chunks, listing **out) {
    *out = memory_allocate_zeroed(1, sizeof **out + chunks * sizeof(shared_lists *));
    if (!*out) {
        return fail_memory(t);
    }
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->count = chunks;
    return STATUS_OK;
}

void listing_destroy(listing *l) {
    if (l) {
        for (size_t i = 0; i < l->count; i++) {
            shared_lists_release(l->from_chunk[i]);
        }
        pthread_mutex_destroy(&l->lock);
        memory_free(l);
    }
}

/* How many chunks the lists that this one keeps cover; zero unless those follow in this table. */
static size_t kept_count(const mapped_chunks *mapped, size_t first) {
    const shared_lists *kept = *mapped_chunk_lists(mapped, first);
    size_t count = kept ? kept->lists.chunk_count : 0;
    for (size_t i = 0; i < count; i++) {
        if (first + i == mapped->count || mapped->blocks[first + i].id != kept->chunk_ids[i]) {
            return 0;
        }
    }
    return count;
}

/* The chunks up to the next lists worth keeping are cut evenly. Returns the first piece's lists if
 * they exist, for the caller to hold; otherwise its chunks give up what they kept. */
static shared_lists *next_piece(const mapped_chunks *mapped, size_t first, size_t *count) {
    pthread_mutex_lock(&kept_lock);
    size_t end = first;
    while (end < mapped->count && kept_count(mapped, end) < KEPT_FROM_CHUNKS) {
        end++;
    }
    size_t kept = kept_count(mapped, first);
    *count = end == first ? kept
                          : divide_up(end - first, divide_up(end - first, LEAF_LISTS_MOST_CHUNKS));
    shared_lists *found = kept == *count ? *mapped_chunk_lists(mapped, first) : NULL;
    if (found) {
        found->holders++;
    }
    for (size_t i = found ? 1 : 0; i < *count; i++) {
        shared_lists_release(*mapped_chunk_lists(mapped, first + i));
        *mapped_chunk_lists(mapped, first + i) = NULL;
    }
    pthread_mutex_unlock(&kept_lock);
    return found;
}

static void keep(const mapped_chunks *mapped, size_t first, shared_lists *lists) {
    pthread_mutex_lock(&kept_lock);
    shared_lists_release(*mapped_chunk_lists(mapped, first));
    *mapped_chunk_lists(mapped, first) = lists;
    lists->holders++;
    pthread_mutex_unlock(&kept_lock);
}

/* *out stays NULL where the planes are to serve. */
static status make_lists(task *t, const mapped_chunks *mapped, size_t first, size_t count,
                         shared_lists **out) {
    leaf_chunk chunks[LEAF_LISTS_MOST_CHUNKS] = {0};
    shared_lists plan = {.holders = 1, .draws.lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(mapped_chunks_verify(t, mapped, first, first + count));
    for (size_t i = 0; i < count; i++) {
        chunks[i] = mapped_chunk_at(mapped, first + i);
        plan.chunk_ids[i] = mapped->blocks[first + i].id;
    }
    TRY(leaf_lists_plan(t, chunks, count, &plan.lists));
    plan.bytes = leaf_lists_bytes(&plan.lists, chunks->trees);
    if (plan.lists.chunk_count == 0 || !leaf_lists_can_afford(plan.bytes)) {
        return STATUS_OK;
    }
    shared_lists *made = memory_allocate(1, sizeof *made);
    if (!made) {
        return fail_memory(t);
    }
    *made = plan;
    made->memory = memory_allocate(made->bytes, 1);
    status result =
        made->memory ? leaf_lists_fill(t, chunks, made->memory, &made->lists) : fail_memory(t);
    if (result != STATUS_OK) {
        shared_lists_release(made);
        return result;
    }
    for (size_t i = 0; i < count; i++) {
        mapped_chunk_evict(mapped, first + i);
    }
    keep(mapped, first, made);
    *out = made;
    return STATUS_OK;
}

/* After a failure, the next call goes on from there. */
static status decide_rest(task *t, const mapped_chunks *mapped) {
    listing *l = mapped->listing;
    while (l->decided < l->count) {
        size_t count = 0;
        shared_lists *lists = next_piece(mapped, l->decided, &count);
        task_mark mark = task_take_mark(t);
        TRY(lists ? STATUS_OK : make_lists(t, mapped, l->decided, count, &lists));
        task_rewind(t, mark);
        l->from_chunk[l->decided] = lists;
        l->decided += count;
    }
    return STATUS_OK;
}

status listing_update(task *t, const mapped_chunks *mapped) {
    listing *l = mapped->listing;
    if (!l || l->decided == l->count) {
        return STATUS_OK;
    }
    pthread_mutex_lock(&l->lock);
    status result = decide_rest(t, mapped);
    pthread_mutex_unlock(&l->lock);
    return result;
}

const leaf_lists *listing_at(const mapped_chunks *mapped, size_t chunk) {
    const shared_lists *found = chunk < mapped->count ? mapped->listing->from_chunk[chunk] : NULL;
    return found ? &found->lists : NULL;
}

status listing_draws_at(task *t, const mapped_chunks *mapped, size_t chunk, const block *draws,
                        const uint8_t **out) {
    shared_lists *found = mapped->listing->from_chunk[chunk];
    return listed_draws_find(t, &found->draws, &found->lists, mapped_chunk_at(mapped, chunk).trees,
                             draws + chunk, out);
}

size_t listing_bytes(const mapped_chunks *mapped) {
    const listing *l = mapped->listing;
    size_t bytes = 0;
    for (size_t i = 0; l && i < l->decided; i++) {
        bytes += l->from_chunk[i] ? l->from_chunk[i]->bytes + l->from_chunk[i]->draws.bytes : 0;
    }
    return bytes;
}
