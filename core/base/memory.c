#include "core/base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/reclaim.h"

enum { CACHE_LINE = 64, ALIGNED_FROM = 4096, HUGE_PAGE = 2 << 20, HUGE_FROM = 2 * HUGE_PAGE };

static atomic_size_t limit;
static atomic_size_t in_use;
static _Thread_local size_t overdraft;
static reclaimer *_Atomic spare_memory;

static void make_room(size_t bytes, size_t most) {
    reclaimer *reclaim = atomic_load(&spare_memory);
    while (reclaim && memory_in_use() + bytes > most && reclaim()) {
    }
}

/* Charges first, so that threads cannot pass the limit together. */
static bool charge(size_t bytes) {
    size_t most = atomic_load_explicit(&limit, memory_order_relaxed);
    if (bytes > (most != 0 ? most : (size_t)1 << 46)) {
        return false;
    }
    if (most != 0) {
        make_room(bytes, most);
    }
    if (atomic_fetch_add(&in_use, bytes) + bytes > most + overdraft && most != 0) {
        atomic_fetch_sub(&in_use, bytes);
        return false;
    }
    return true;
}

/* Replaces a charge by what the allocator really handed out. */
static void *settle(void *memory, size_t charged) {
    atomic_fetch_add(&in_use, malloc_usable_size(memory) - charged);
    return memory;
}

/* Scans run at memory bandwidth only without TLB misses, and large pages are also quicker to come
 * by. Every page of the block is named, or realloc() could no longer move them as one mapping. A
 * refusal costs just speed. */
static void *prefer_huge_pages(void *memory, size_t bytes) {
    if (memory && bytes >= HUGE_FROM) {
        size_t before = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
    }
    return memory;
}

static void *allocate_aligned(size_t bytes) {
    void *memory = NULL;
    if (posix_memalign(&memory, bytes >= HUGE_FROM ? HUGE_PAGE : CACHE_LINE, bytes) != 0) {
        return NULL;
    }
    return prefer_huge_pages(memory, bytes);
}

void *memory_allocate(size_t count, size_t size) {
    size_t bytes = max_size(multiply_sizes(count, size), 1);
    if (!charge(bytes)) {
        return NULL;
    }
    return settle(bytes < ALIGNED_FROM ? malloc(bytes) : allocate_aligned(bytes), bytes);
}

void *memory_allocate_zeroed(size_t count, size_t size) {
    void *memory = memory_allocate(count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *memory_resize(void *memory, size_t count, size_t size) {
    size_t bytes = max_size(multiply_sizes(count, size), 1);
    size_t before = malloc_usable_size(memory);
    size_t growth = bytes > before ? bytes - before : 0;
    if (!charge(growth)) {
        return NULL;
    }
    void *moved = prefer_huge_pages(realloc(memory, bytes), bytes);
    return settle(moved, moved ? before + growth : growth);
}

char *memory_copy_text(span text) {
    char *copy = memory_allocate(text.size + 1, 1);
    if (copy) {
        memcpy(copy, text.size ? text.data : "", text.size);
        copy[text.size] = '\0';
    }
    return copy;
}

void memory_free(void *memory) {
    atomic_fetch_sub(&in_use, malloc_usable_size(memory));
    free(memory);
}

void memory_set_limit(size_t bytes) {
    atomic_store(&limit, bytes);
}

void memory_set_reclaimer(reclaimer *reclaim) {
    atomic_store(&spare_memory, reclaim);
}

void memory_count_foreign(size_t taken, size_t given_back) {
    atomic_fetch_add(&in_use, taken - given_back);
}

size_t memory_set_overdraft(size_t bytes) {
    size_t before = overdraft;
    overdraft = bytes;
    return before;
}

size_t memory_limit(void) {
    return atomic_load(&limit);
}

size_t memory_in_use(void) {
    return atomic_load(&in_use);
}
