/* Numbers texts from zero, in the order they are first seen. A zeroed one is empty and ready. */
#pragma once

#include "core/base/common.h"

#define NO_CODE UINT32_MAX

typedef struct {
    char *bytes;
    size_t byte_capacity;
    size_t *starts;    /* of each text in `bytes`, and then the end */
    uint32_t *buckets; /* codes; open addressing, at most half full */
    size_t count, bucket_count;
} lexicon;

static inline span lexicon_text(const lexicon *d, size_t code) {
    return (span){d->bytes + d->starts[code], d->starts[code + 1] - d->starts[code]};
}

uint32_t lexicon_find(const lexicon *d, span text);
/* NO_CODE if memory ran out, which leaves the lexicon as it was. */
uint32_t lexicon_add(lexicon *d, span text);
size_t lexicon_bytes(const lexicon *d);
void lexicon_free(lexicon *d);
