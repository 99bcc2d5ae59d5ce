/* Growing and freeing a stable array. */
#include "core/base/stable_array.h"

#include "core/base/memory.h"

status stable_array_reserve(task *t, stable_array *a, size_t count) {
    while (a->capacity < count) {
        size_t items = (size_t)1 << stable_segment_bits(a->capacity);
        char *segment = memory_allocate(items, a->item_bytes);
        if (!segment) {
            return fail_memory(t);
        }
        a->segments[a->segment_count++] = segment;
        a->capacity += items;
    }
    return STATUS_OK;
}

void stable_array_free(stable_array *a) {
    for (size_t i = 0; i < a->segment_count; i++) {
        memory_free(a->segments[i]);
    }
}
