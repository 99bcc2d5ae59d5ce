#pragma once

#include "core/base/task.h"

/* `count` of the `total` set bits of a bitmap (NULL: the first `total`), uniformly at random and in
 * random order. */
status sample_bits(task *t, const uint64_t *bits, size_t total, size_t count, uint32_t **out);
