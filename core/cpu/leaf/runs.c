#include "core/cpu/leaf/runs.h"

#include "core/base/bitmap.h"
#include "core/compute/operations/leaf_lists.h"

enum { PARALLEL_FROM_CELLS = 1 << 18 };

const leaf_loops *leaf_loops_for(instruction_set isa) {
#if defined(__x86_64__)
    if (isa != ISA_PORTABLE) {
        return isa == ISA_AVX512 ? &leaf_loops_avx512 : &leaf_loops_avx2;
    }
#endif
    (void)isa;
    return &leaf_loops_portable;
}

status leaf_runs_of(task *t, const leaf_scan *scan, leaf_runs *out) {
    *out = (leaf_runs){0};
    TRY(TASK_RESERVE(t, out->runs, leaf_scan_chunks(scan)));
    for (size_t chunk = 0; chunk < leaf_scan_chunks(scan);) {
        const leaf_lists *lists = scan->lists ? scan->lists[chunk] : NULL;
        leaf_run run = {chunk, lists ? lists->chunk_count : 1, lists != NULL};
        out->runs[out->count++] = run;
        out->most_chunks = max_size(out->most_chunks, run.count);
        chunk += run.count;
    }
    return STATUS_OK;
}

size_t leaf_chunks_in_planes(const leaf_scan *scan) {
    size_t count = scan->chunk_count;
    for (size_t i = 0; scan->lists && i < scan->chunk_count; i++) {
        count -= scan->lists[i] ? scan->lists[i]->chunk_count : 0;
    }
    return count;
}

void leaf_passing_rows(const leaf_scan *scan, const uint64_t *mask, size_t chunk, size_t count,
                       leaf_plane *out) {
    size_t rows = min_size(count * LEAF_CHUNK_ROWS, leaf_scan_rows(scan) - chunk * LEAF_CHUNK_ROWS);
    size_t bytes = bitmap_words(rows) * sizeof(uint64_t);
    if (mask) {
        memcpy(out, mask + chunk * LEAF_PLANE_WORDS, bytes);
    } else {
        memset(out, 0xff, bytes);
    }
    memset((char *)out + bytes, 0, count * sizeof *out - bytes);
    out[count - 1].words[(rows - 1) % LEAF_CHUNK_ROWS / 64] &= UINT64_MAX >> (-rows % 64);
}

void leaf_run_steps(const task *t, const leaf_scan *scan, size_t queries, size_t count,
                    parallel_step *step, void *context) {
    if (queries * leaf_scan_rows(scan) * scan->trees >= PARALLEL_FROM_CELLS) {
        parallel_for(t, count, step, context);
        return;
    }
    for (size_t index = 0; index < count; index++) {
        step(context, index, 0);
    }
}
