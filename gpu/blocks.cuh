/* A call's blocks as kernels reach them: through a table of their addresses. */
#pragma once

#include "gpu/stream.cuh"

static inline status upload_addresses(task *t, stream *s, const block *blocks, size_t count,
                                      const void *const **out) {
    auto **addresses = static_cast<const void **>(task_allocate(t, count, sizeof(void *)));
    if (!addresses) {
        return STATUS_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        addresses[i] = blocks[i].data;
    }
    const void **uploaded = nullptr;
    TRY(stream_upload<const void *>(t, s, addresses, count, &uploaded));
    *out = uploaded;
    return STATUS_OK;
}
