/* Reads a segment's dense rows in place, as chunks. */
#include "core/vectors/dense/part.h"

#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "core/vectors/dense/codes.h"

enum { CHUNK_BYTES = 16 << 20, MOST_SHIFT = 16 };

size_t dense_largest_shift(const vector_spec *spec) {
    size_t shift = MOST_SHIFT;
    while (shift > DENSE_LEAST_SHIFT && spec->size * sizeof(float) > (size_t)CHUNK_BYTES >> shift) {
        shift--;
    }
    return shift;
}

size_t dense_part_step(const vector_spec *spec) {
    return (size_t)1 << dense_largest_shift(spec);
}

dense_chunk *dense_chunk_create(const task *t, size_t capacity) {
    dense_chunk *chunk = memory_allocate(1, sizeof *chunk);
    if (chunk) {
        *chunk = (dense_chunk){.capacity = capacity,
                               .cells_id = compute_new_id(),
                               .plane_ids = {compute_new_id(), compute_new_id()},
                               .references = 1,
                               .compute = t->runtime->compute};
    }
    return chunk;
}

void dense_chunk_release(dense_chunk *chunk) {
    if (atomic_fetch_sub(&chunk->references, 1) > 1) {
        return;
    }
    if (chunk->compute) {
        compute_forget_block(chunk->compute, chunk->cells_id);
        compute_forget_block(chunk->compute, chunk->plane_ids[HIGH_PLANE]);
        compute_forget_block(chunk->compute, chunk->plane_ids[LOW_PLANE]);
    }
    if (!chunk->file) {
        memory_free(chunk->cells);
        memory_free(chunk->planes[HIGH_PLANE]);
        memory_free(chunk->planes[LOW_PLANE]);
    }
    memory_free(chunk);
}

static void release_chunks(dense_part *part) {
    while (part->chunk_count > 0) {
        dense_chunk_release(part->chunks[--part->chunk_count]);
    }
    memory_free(part->chunks);
    part->chunks = NULL;
    part->chunk_shift = 0;
}

/* The last chunk reaches past the part's rows, into the next section or the file's slack. */
status dense_part_cut(task *t, dense_part *part, size_t chunk_shift) {
    if (part->chunk_shift == chunk_shift) {
        return STATUS_OK;
    }
    release_chunks(part);
    size_t chunk_rows = (size_t)1 << chunk_shift;
    part->chunks = memory_allocate(divide_up(part->base.rows, chunk_rows), sizeof(dense_chunk *));
    for (size_t row = 0; row < part->base.rows; row += chunk_rows) {
        dense_chunk *chunk = part->chunks ? dense_chunk_create(t, chunk_rows) : NULL;
        if (!chunk) {
            return fail_memory(t);
        }
        chunk->file = part->file;
        chunk->stored_rows = min_size(chunk_rows, part->base.rows - row);
        chunk->cells = (char *)part->cells + dense_stored_bytes(&part->layout, row);
        for (dense_plane p = 0; p < DENSE_PLANES && part->planes[p]; p++) {
            chunk->planes[p] = (char *)part->planes[p] + dense_plane_bytes(&part->layout, p, row);
            chunk->frame = &part->frame;
        }
        part->chunks[part->chunk_count++] = chunk;
    }
    part->chunk_shift = chunk_shift;
    return STATUS_OK;
}

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "a file is damaged: its dense rows are malformed");
}

static status open_panels(task *t, vector_source from, dense_part *part) {
    size_t size = part->layout.size;
    for (dense_plane p = 0; p < DENSE_PLANES; p++) {
        span plane = mapped_section(from.file, from.first + DENSE_FIRST_PLANE_SECTION + p);
        if (plane.size != dense_plane_bytes(&part->layout, p, part->base.rows)) {
            return fail_malformed(t);
        }
        part->planes[p] = plane.data;
    }
    span frame = mapped_section(from.file, from.first + DENSE_FRAME_SECTION);
    dense_frame_header header;
    if (frame.size != sizeof header + size * sizeof(float)) {
        return fail_malformed(t);
    }
    TRY(mapped_file_check(t, from.file, frame));
    memcpy(&header, frame.data, sizeof header);
    memcpy(part->frame_room, frame.data + sizeof header, size * sizeof(float));
    dense_frame_at(t->runtime->isa, size, part->frame_room, &part->frame);
    part->spread = header.spread;
    return header.panel_layout == DENSE_PANEL_LAYOUT ? STATUS_OK : fail_malformed(t);
}

status dense_open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                       vector_part **out) {
    span cells = mapped_section(from.file, from.first + DENSE_CELL_SECTION);
    if (cells.size != rows * dense_row_bytes(spec->datatype, spec->size)) {
        return fail_malformed(t);
    }
    bool is_coded = dense_is_codable(spec);
    dense_part *part =
        memory_allocate(1, sizeof *part + (is_coded ? 2 * spec->size * sizeof(float) : 0));
    if (!part) {
        return fail_memory(t);
    }
    *part = (dense_part){.base = {&dense_vectors, rows, 0},
                         .file = from.file,
                         .layout = dense_layout_of(spec, 0),
                         .cells = cells.data};
    status result = is_coded ? open_panels(t, from, part) : STATUS_OK;
    if (result != STATUS_OK) {
        memory_free(part);
        return result;
    }
    *out = &part->base;
    return STATUS_OK;
}

void dense_close_part(vector_part *base) {
    release_chunks((dense_part *)base);
    memory_free(base);
}
