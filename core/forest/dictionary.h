/* Bytes to a code, in any number of separate groups. It is filled, sealed, and then only read. */
#pragma once

#include "core/base/buffer.h"

typedef struct {
    buffer keys, entries;
} dictionary;

/* What is found in place of a code: the key is absent, or was added with different codes. */
#define CODE_NONE UINT32_MAX
#define CODE_IN_DOUBT (UINT32_MAX - 1)

/* A lack of memory shows when it is sealed. */
void dictionary_add(dictionary *d, size_t group, span key, uint32_t code);
status dictionary_seal(task *t, dictionary *d);
uint32_t dictionary_find(const dictionary *d, size_t group, span key);
void dictionary_free(dictionary *d);
