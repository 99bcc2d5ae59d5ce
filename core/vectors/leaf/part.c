/* Reads a segment's leaf chunks in place. Only their dictionaries are loaded. */
#include "core/vectors/leaf/part.h"

#include <sys/mman.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/vectors/leaf/listing.h"
#include "core/vectors/leaf/size_table.h"

typedef struct {
    block block;
    atomic_bool is_verified;
    struct shared_lists *lists;
} stored_chunk;

typedef struct leaf_part {
    vector_part base;
    const mapped_file *file;
    compute *compute;
    size_t trees;
    uint64_t series;
    span stored_dictionaries;
    size_t stored_count;
    /* Loaded when a table first needs them. */
    pattern_book book;
    tree_dictionary *dictionaries;
    size_t loaded_count, dictionary_bytes;
    size_table sizes;
    size_t chunk_count;
    stored_chunk chunks[];
} leaf_part;

size_t leaf_part_step(const vector_spec *spec) {
    (void)spec;
    return LEAF_CHUNK_ROWS;
}

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "a file is damaged: its leaves are malformed");
}

static status list_chunks(task *t, vector_source from, leaf_part *part) {
    span chunks = mapped_section(from.file, from.first + LEAF_CHUNK_SECTION);
    const char *ends = mapped_section(from.file, from.first + LEAF_OFFSET_SECTION).data;
    uint64_t start = 0;
    for (size_t i = 0; i < part->chunk_count; i++) {
        uint64_t end = 0;
        memcpy(&end, ends + i * sizeof end, sizeof end);
        if (end > chunks.size || end < start + part->trees * sizeof(leaf_column) ||
            end % sizeof(leaf_plane) != 0) {
            return fail_malformed(t);
        }
        part->chunks[i].block =
            (block){.id = compute_new_id(), .data = chunks.data + start, .bytes = end - start};
        start = end;
    }
    return STATUS_OK;
}

status leaf_open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                      vector_part **out) {
    size_t count = divide_up(rows, LEAF_CHUNK_ROWS);
    span ends = mapped_section(from.file, from.first + LEAF_OFFSET_SECTION);
    span stored = mapped_section(from.file, from.first + LEAF_DICTIONARY_SECTION);
    leaf_dictionaries_header header;
    if (ends.size != count * sizeof(uint64_t) || stored.size < sizeof header) {
        return fail_malformed(t);
    }
    TRY(mapped_file_check(t, from.file, ends));
    TRY(mapped_file_check(t, from.file, (span){stored.data, sizeof header}));
    memcpy(&header, stored.data, sizeof header);
    if (header.plane_layout != LEAF_PLANE_LAYOUT || header.count - 1 >= stored.size) {
        return fail_malformed(t);
    }
    leaf_part *part = memory_allocate_zeroed(1, sizeof *part + count * sizeof *part->chunks);
    if (!part) {
        return fail_memory(t);
    }
    *part = (leaf_part){
        .base = {&leaf_vectors, rows, 0},
        .file = from.file,
        .compute = t->runtime->compute,
        .trees = spec->size,
        .series = header.series,
        .stored_dictionaries = {stored.data + sizeof header, stored.size - sizeof header},
        .stored_count = header.count,
        .sizes.lock = PTHREAD_MUTEX_INITIALIZER,
        .chunk_count = count};
    status result = list_chunks(t, from, part);
    if (result != STATUS_OK) {
        memory_free(part);
        return result;
    }
    *out = &part->base;
    return STATUS_OK;
}

void leaf_close_part(vector_part *base) {
    leaf_part *part = (leaf_part *)base;
    for (size_t i = 0; i < part->chunk_count; i++) {
        compute_forget_block(part->compute, part->chunks[i].block.id);
        shared_lists_release(part->chunks[i].lists);
    }
    for (size_t i = 0; i < part->loaded_count; i++) {
        memory_free(part->dictionaries[i].dictionary);
    }
    memory_free(part->dictionaries);
    pattern_book_free(&part->book);
    size_table_free(&part->sizes);
    memory_free(part);
}

/* After a failure, the next call goes on from there. */
static status load_dictionaries(task *t, leaf_part *part) {
    if (!part->dictionaries) {
        TRY(mapped_file_check(t, part->file, part->stored_dictionaries));
        part->dictionaries = memory_allocate(part->stored_count, sizeof *part->dictionaries);
        TRY(part->dictionaries ? STATUS_OK : fail_memory(t));
    }
    while (part->loaded_count < part->stored_count) {
        span rest = part->stored_dictionaries;
        uint32_t tree = UINT32_MAX;
        if (rest.size >= sizeof tree) {
            memcpy(&tree, rest.data, sizeof tree);
        }
        TRY(tree < part->trees ? STATUS_OK : fail_malformed(t));
        rest = (span){rest.data + sizeof tree, rest.size - sizeof tree};
        tree_dictionary *next = &part->dictionaries[part->loaded_count];
        TRY(leaf_dictionary_load(t, &part->book, &rest, &next->dictionary));
        next->tree = tree;
        part->dictionary_bytes += leaf_dictionary_bytes(next->dictionary);
        part->stored_dictionaries = rest;
        part->loaded_count++;
    }
    return STATUS_OK;
}

static leaf_part *part_at(sealed_rows sealed, size_t index) {
    return (leaf_part *)sealed.parts[index];
}

static bool ends_series(sealed_rows sealed, size_t index) {
    return index + 1 == sealed.count ||
           part_at(sealed, index + 1)->series != part_at(sealed, index)->series ||
           part_at(sealed, index + 1)->stored_count < part_at(sealed, index)->stored_count;
}

static void add_part(sealed_rows sealed, size_t index, mapped_chunks *out) {
    leaf_part *part = part_at(sealed, index);
    part->base.first_row = out->count * LEAF_CHUNK_ROWS;
    for (size_t i = 0; i < part->chunk_count; i++, out->count++) {
        out->blocks[out->count] = part->chunks[i].block;
        out->blocks[out->count].owner = sealed.owner;
        out->places[out->count] = (chunk_place){part, i, out->dictionary_count};
    }
    if (ends_series(sealed, index)) {
        memcpy(out->dictionaries + out->dictionary_count, part->dictionaries,
               part->stored_count * sizeof *part->dictionaries);
        out->dictionary_count += part->stored_count;
    }
    out->bytes += part->dictionary_bytes + pattern_book_bytes(&part->book);
}

status mapped_chunks_join(task *t, sealed_rows sealed, mapped_chunks *out) {
    size_t chunks = 0;
    size_t dictionaries = 0;
    for (size_t i = 0; i < sealed.count; i++) {
        chunks += part_at(sealed, i)->chunk_count;
        if (ends_series(sealed, i)) {
            TRY(load_dictionaries(t, part_at(sealed, i)));
            dictionaries += part_at(sealed, i)->stored_count;
        }
    }
    if (chunks * LEAF_CHUNK_ROWS >= UINT32_MAX) {
        return fail(t, STATUS_TOO_LARGE, "a vector can have at most %u rows", UINT32_MAX - 1);
    }
    out->blocks = memory_allocate(chunks, sizeof *out->blocks);
    out->places = memory_allocate(chunks, sizeof *out->places);
    out->dictionaries = memory_allocate(dictionaries, sizeof *out->dictionaries);
    if (!out->blocks || !out->places || !out->dictionaries) {
        return fail_memory(t);
    }
    for (size_t i = 0; i < sealed.count; i++) {
        add_part(sealed, i, out);
    }
    return listing_create(t, out->count, &out->listing);
}

void mapped_chunks_free(mapped_chunks *mapped) {
    listing_destroy(mapped->listing);
    memory_free(mapped->blocks);
    memory_free(mapped->places);
    memory_free(mapped->dictionaries);
}

static bool has_sound_columns(const leaf_part *part, const block *chunk) {
    const leaf_column *columns = chunk->data;
    size_t planes = chunk->bytes / sizeof(leaf_plane);
    for (const leaf_column *c = columns; c < columns + part->trees; c++) {
        if (c->plane_count > LEAF_MOST_PLANES || (size_t)c->first_plane + c->plane_count > planes ||
            c->dictionary >= part->stored_count) {
            return false;
        }
    }
    return true;
}

static stored_chunk *chunk_of(const chunk_place *place) {
    return &place->part->chunks[place->index];
}

static bool verify_chunk(const chunk_place *place) {
    stored_chunk *chunk = chunk_of(place);
    const leaf_part *part = place->part;
    if (!chunk->is_verified &&
        mapped_file_verify(part->file, chunk->block.data, chunk->block.bytes)) {
        if (has_sound_columns(part, &chunk->block)) {
            chunk->is_verified = true;
        } else {
            mapped_file_report(part->file, "its leaves are malformed");
        }
    }
    return chunk->is_verified;
}

typedef struct {
    const task *task;
    const chunk_place *places;
} verification;

static void verify_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const verification *v = context;
    if (!task_is_over(v->task)) {
        verify_chunk(&v->places[index]);
    }
}

static size_t skip_verified(const mapped_chunks *mapped, size_t first, size_t end) {
    while (first < end && chunk_of(&mapped->places[first])->is_verified) {
        first++;
    }
    return first;
}

status mapped_chunks_verify(task *t, const mapped_chunks *mapped, size_t first, size_t end) {
    first = skip_verified(mapped, first, end);
    if (first == end) {
        return STATUS_OK;
    }
    parallel_for(t, end - first, verify_step, &(verification){t, mapped->places + first});
    TRY(task_check(t));
    first = skip_verified(mapped, first, end);
    return first == end ? STATUS_OK
                        : fail(t, STATUS_DAMAGED, "a file is damaged: %s",
                               mapped_file_damage(mapped->places[first].part->file));
}

leaf_chunk mapped_chunk_at(const mapped_chunks *mapped, size_t chunk) {
    const chunk_place *place = &mapped->places[chunk];
    size_t rows =
        min_size(LEAF_CHUNK_ROWS, place->part->base.rows - place->index * LEAF_CHUNK_ROWS);
    return (leaf_chunk){mapped->blocks[chunk].data, place->part->trees,
                        mapped->dictionaries + place->first_dictionary, rows};
}

struct shared_lists **mapped_chunk_lists(const mapped_chunks *mapped, size_t chunk) {
    return &chunk_of(&mapped->places[chunk])->lists;
}

size_table *mapped_size_table(const mapped_chunks *mapped, size_t first, size_t *count) {
    leaf_part *part = mapped->places[first].part;
    *count = part->chunk_count;
    return &part->sizes;
}

void mapped_chunk_evict(const mapped_chunks *mapped, size_t chunk) {
    const block *planes = &mapped->blocks[chunk];
    size_t before = (uintptr_t)planes->data % (size_t)sysconf(_SC_PAGESIZE);
    if (mapped->places[chunk].part->file->mapping) {
        madvise((char *)planes->data - before, before + planes->bytes, MADV_DONTNEED);
    }
}

void mapped_chunks_read(const mapped_chunks *mapped, size_t chunk, size_t first_row, size_t rows,
                        uint32_t *leaves) {
    const chunk_place *place = &mapped->places[chunk];
    size_t trees = place->part->trees;
    if (verify_chunk(place)) {
        chunk_read(mapped_chunk_at(mapped, chunk), first_row, rows, leaves);
    } else {
        memset(leaves, 0, rows * trees * sizeof *leaves);
    }
}
