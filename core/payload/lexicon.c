#include "core/payload/lexicon.h"

#include <xxhash.h>

#include "core/base/memory.h"

/* The bucket that holds the text, or the empty one where it belongs. */
static uint32_t *bucket_for(const lexicon *d, span text) {
    for (size_t at = XXH3_64bits(text.data, text.size);; at++) {
        uint32_t *bucket = &d->buckets[at & (d->bucket_count - 1)];
        if (*bucket == NO_CODE || span_equals(lexicon_text(d, *bucket), text)) {
            return bucket;
        }
    }
}

uint32_t lexicon_find(const lexicon *d, span text) {
    return d->count > 0 ? *bucket_for(d, text) : NO_CODE;
}

static bool reserve_code(lexicon *d) {
    if (d->count < d->bucket_count / 2) {
        return true;
    }
    size_t bucket_count = max_size(d->bucket_count * 2, 16);
    size_t *starts = memory_resize(d->starts, bucket_count / 2 + 1, sizeof *starts);
    if (!starts) {
        return false;
    }
    starts[0] = 0;
    d->starts = starts;
    uint32_t *buckets = memory_allocate(bucket_count, sizeof *buckets);
    if (!buckets) {
        return false;
    }
    memory_free(d->buckets);
    d->buckets = memset(buckets, 0xff, bucket_count * sizeof *buckets);
    d->bucket_count = bucket_count;
    for (size_t code = 0; code < d->count; code++) {
        *bucket_for(d, lexicon_text(d, code)) = (uint32_t)code;
    }
    return true;
}

static bool reserve_bytes(lexicon *d, size_t needed) {
    if (needed < d->byte_capacity) {
        return true;
    }
    size_t capacity = needed + needed / 2 + 64;
    char *bytes = memory_resize(d->bytes, capacity, 1);
    if (bytes) {
        d->bytes = bytes;
        d->byte_capacity = capacity;
    }
    return bytes != NULL;
}

uint32_t lexicon_add(lexicon *d, span text) {
    if (!reserve_code(d)) {
        return NO_CODE;
    }
    uint32_t *bucket = bucket_for(d, text);
    size_t start = d->starts[d->count];
    if (*bucket == NO_CODE && reserve_bytes(d, start + text.size)) {
        memcpy(d->bytes + start, text.data, text.size);
        *bucket = (uint32_t)d->count++;
        d->starts[d->count] = start + text.size;
    }
    return *bucket;
}

size_t lexicon_bytes(const lexicon *d) {
    return d->byte_capacity + d->bucket_count * (sizeof *d->buckets + sizeof *d->starts / 2);
}

void lexicon_free(lexicon *d) {
    memory_free(d->bytes);
    memory_free(d->starts);
    memory_free(d->buckets);
    *d = (lexicon){0};
}
