/* SQLite's memory is counted against the limit, but never refused for it: the caches are small, and
 * a write that has been staged should not fail at its commit. */
#include <sqlite3.h>
#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/store/database.h"

static sqlite3_mem_methods sqlite_heap;
static atomic_size_t sqlite_bytes;

static size_t size_of(void *memory) {
    return memory ? (size_t)sqlite_heap.xSize(memory) : 0;
}

static void count(size_t added, size_t removed) {
    sqlite_bytes += added - removed;
    memory_count_foreign(added, removed);
}

static void *allocate_counted(int bytes) {
    void *memory = sqlite_heap.xMalloc(bytes);
    count(size_of(memory), 0);
    return memory;
}

static void *resize_counted(void *memory, int bytes) {
    size_t before = size_of(memory);
    void *moved = sqlite_heap.xRealloc(memory, bytes);
    count(size_of(moved), moved ? before : 0);
    return moved;
}

static void free_counted(void *memory) {
    count(0, size_of(memory));
    sqlite_heap.xFree(memory);
}

void database_count_memory(void) {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_heap);
    sqlite3_mem_methods counted = sqlite_heap;
    counted.xMalloc = allocate_counted;
    counted.xRealloc = resize_counted;
    counted.xFree = free_counted;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &counted);
}

size_t database_memory_bytes(void) {
    return sqlite_bytes;
}
