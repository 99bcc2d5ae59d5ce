#include <unistd.h>

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/segment/segment_format.h"

size_t segment_slack(const layout *l) {
    size_t slack = 0;
    for (const vector_spec *spec = l->specs; spec < l->specs + l->count; spec++) {
        size_t rows = vector_kind_of(spec)->part_step(spec);
        slack = max_size(slack, rows * (row_bytes(spec) + 32));
    }
    return slack;
}

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "a file is damaged: its sections are malformed");
}

static status take_array(task *t, const segment *s, size_t section, size_t count, size_t size,
                         const void *out) {
    span bytes = mapped_section(s->file, section);
    *(const void **)out = bytes.data;
    return bytes.size == multiply_sizes(count, size) ? STATUS_OK : fail_malformed(t);
}

static status open_vector(task *t, segment *s, size_t field, size_t first, size_t rows) {
    segment_vector *v = &s->vectors[field];
    const vector_spec *spec = &s->layout->specs[field];
    TRY(v->links ? fail_malformed(t) : STATUS_OK);
    TRY(take_array(t, s, first + SECTION_LINKS, s->slot_count, sizeof *v->links, &v->links));
    TRY(take_array(t, s, first + SECTION_RUNS, s->slot_count / 64, sizeof *v->runs, &v->runs));
    TRY(take_array(t, s, first + SECTION_ORDINALS, rows, sizeof *v->ordinals, &v->ordinals));
    TRY(take_array(t, s, first + SECTION_OWNERS, rows, sizeof *v->owners, &v->owners));
    if (rows == 0) {
        return STATUS_OK;
    }
    TRY(rows <= s->slot_count ? STATUS_OK : fail_malformed(t));
    v->rows = rows;
    for (size_t section = SECTION_ORDINALS; section < SECTIONS_A_VECTOR; section++) {
        v->row_bytes += mapped_section(s->file, first + section).size;
    }
    v->row_bytes /= rows;
    v->first_ordinal = segment_ordinal(s, field, 0);
    v->last_ordinal = segment_ordinal(s, field, rows - 1);
    if (v->last_ordinal >= LINK_BY_ORDINAL / 2 || v->first_ordinal > v->last_ordinal ||
        v->last_ordinal - v->first_ordinal < rows - 1) {
        return fail_malformed(t);
    }
    return vector_kind_of(spec)->open_part(
        t, spec, (vector_source){s->file, first + SECTION_OF_KIND}, rows, &v->part);
}

static status open_sections(task *t, segment *s) {
    span stored = mapped_section(s->file, SECTION_HEADER);
    if (stored.size < sizeof(segment_header) ||
        (stored.size - sizeof(segment_header)) % sizeof(vector_header) != 0) {
        return fail_malformed(t);
    }
    TRY(mapped_file_check(t, s->file, stored));
    const segment_header *header = (const void *)stored.data;
    s->slot_count = header->slots;
    s->hash_seed = header->hash_seed;
    s->payloads = mapped_section(s->file, SECTION_PAYLOADS);
    s->id_count = mapped_section(s->file, SECTION_ID_ORDER).size / sizeof *s->id_order;
    s->bucket_count = mapped_section(s->file, SECTION_ID_HASH).size / sizeof *s->buckets;
    if (s->slot_count - 1 >= SEGMENT_MOST_SLOTS || s->id_count > s->slot_count ||
        s->bucket_count <= s->id_count || s->bucket_count > UINT32_MAX) {
        return fail_malformed(t);
    }
    TRY(take_array(t, s, SECTION_SLOTS, s->slot_count, sizeof *s->slots, &s->slots));
    TRY(take_array(t, s, SECTION_ID_ORDER, s->id_count, sizeof *s->id_order, &s->id_order));
    TRY(take_array(t, s, SECTION_ID_HASH, s->bucket_count, sizeof *s->buckets, &s->buckets));
    if (s->id_count > 0) {
        s->lowest_id = segment_id(s, segment_slot_by_rank(s, 0));
        s->highest_id = segment_id(s, segment_slot_by_rank(s, s->id_count - 1));
    }
    const vector_header *vectors = (const void *)(header + 1);
    for (size_t i = 0; i < (stored.size - sizeof *header) / sizeof *vectors; i++) {
        size_t field = layout_find(s->layout, vectors[i].key);
        if (field < s->layout->count) {
            TRY(open_vector(t, s, field, first_section_of(i), vectors[i].rows));
        }
    }
    return STATUS_OK;
}

status segment_open(task *t, layout *l, mapped_file *file, segment **out) {
    segment *s = memory_allocate_zeroed(1, sizeof *s + l->count * sizeof *s->vectors);
    if (!s) {
        mapped_file_close(file);
        return fail_memory(t);
    }
    s->references = 1;
    s->file = file;
    s->layout = layout_retain(l);
    cache_start(&s->columns, CACHE_MOST_ENTRIES);
    status result = open_sections(t, s);
    if (segment_damage(s)) {
        result = fail(t, STATUS_DAMAGED, "a file is damaged: %s", segment_damage(s));
    }
    if (result != STATUS_OK) {
        segment_release(s);
        return result;
    }
    *out = s;
    return STATUS_OK;
}

segment *segment_retain(segment *s) {
    atomic_fetch_add(&s->references, 1);
    return s;
}

void segment_release(segment *s) {
    if (!s || atomic_fetch_sub(&s->references, 1) != 1) {
        return;
    }
    cache_finish(&s->columns);
    for (size_t field = 0; field < s->layout->count; field++) {
        vector_part *part = s->vectors[field].part;
        if (part) {
            part->kind->close_part(part);
        }
    }
    mapped_file_close(s->file);
    if (s->is_draft) {
        unlink(s->path);
    }
    layout_release(s->layout);
    memory_free(s->path);
    memory_free(s);
}

#define IS_SOUND(s, item) mapped_file_verify((s)->file, &(item), sizeof(item))

/* For a number that verified bytes hold, and that points outside the file. */
static bool is_below(const segment *s, size_t number, size_t end) {
    if (number >= end) {
        mapped_file_report(s->file, "its sections are malformed");
    }
    return number < end;
}

point_id segment_id(const segment *s, size_t slot) {
    const stored_slot *stored = &s->slots[slot];
    if (!IS_SOUND(s, *stored)) {
        return point_id_of(0);
    }
    bool is_uuid = stored->payload_end & SLOT_HAS_UUID;
    return (point_id){is_uuid ? stored->id_high : 0, stored->id_low, is_uuid};
}

static size_t payload_end(const segment *s, size_t slot) {
    return IS_SOUND(s, s->slots[slot]) ? s->slots[slot].payload_end & ~SLOT_HAS_UUID : 0;
}

point segment_point(const segment *s, size_t slot) {
    point p = {segment_id(s, slot), s->slots[slot].version, {"", 0}};
    size_t start = slot > 0 ? payload_end(s, slot - 1) : 0;
    size_t end = payload_end(s, slot);
    if (start != end && is_below(s, start, end) && is_below(s, end - 1, s->payloads.size) &&
        mapped_file_verify(s->file, s->payloads.data + start, end - start) &&
        is_below(s, (unsigned char)s->payloads.data[end - 1], 1)) {
        p.payload = (span){s->payloads.data + start, end - start - 1};
    }
    return p;
}

uint32_t segment_find(const segment *s, point_id id) {
    if (point_id_compare(id, s->lowest_id) < 0 || point_id_compare(id, s->highest_id) > 0) {
        return NO_SLOT;
    }
    uint64_t hash = point_id_hash(id, s->hash_seed);
    size_t at = first_bucket(hash, s->bucket_count);
    for (size_t tried = 0; tried < s->bucket_count; tried++) {
        uint32_t bucket = IS_SOUND(s, s->buckets[at]) ? s->buckets[at] : 0;
        uint32_t slot = (bucket & BUCKET_SLOT_MASK) - 1;
        if (bucket == 0 || !is_below(s, slot, s->slot_count)) {
            break;
        }
        if ((bucket & ~(uint32_t)BUCKET_SLOT_MASK) == bucket_tag(hash) &&
            point_id_compare(segment_id(s, slot), id) == 0) {
            return slot;
        }
        at = at + 1 == s->bucket_count ? 0 : at + 1;
    }
    return NO_SLOT;
}

static uint32_t read_slot_number(const segment *s, const uint32_t *stored) {
    uint32_t slot = IS_SOUND(s, *stored) ? *stored : 0;
    return is_below(s, slot, s->slot_count) ? slot : 0;
}

uint32_t segment_slot_by_rank(const segment *s, size_t rank) {
    return read_slot_number(s, &s->id_order[rank]);
}

static row_link read_link(const segment *s, size_t field, const uint64_t *stored, size_t rows) {
    row_link link = IS_SOUND(s, *stored) ? *stored : NO_LINK;
    bool is_local = !(link & LINK_BY_ORDINAL);
    return !is_local || is_below(s, link + rows - 1, s->vectors[field].rows) ? link : NO_LINK;
}

row_link segment_link(const segment *s, size_t field, size_t slot) {
    const uint64_t *links = s->vectors[field].links;
    return links ? read_link(s, field, &links[slot], 1) : NO_LINK;
}

row_link segment_run(const segment *s, size_t field, size_t word) {
    const uint64_t *runs = s->vectors[field].runs;
    return runs && word < s->slot_count / 64 ? read_link(s, field, &runs[word], 64) : NO_LINK;
}

uint32_t segment_owner(const segment *s, size_t field, size_t row) {
    return read_slot_number(s, &s->vectors[field].owners[row]);
}

static bool has_every_ordinal(const segment_vector *v) {
    return v->last_ordinal - v->first_ordinal + 1 == v->rows && v->rows > 1;
}

uint64_t segment_ordinal(const segment *s, size_t field, size_t row) {
    const segment_vector *v = &s->vectors[field];
    if (has_every_ordinal(v)) {
        return v->first_ordinal + row;
    }
    return IS_SOUND(s, v->ordinals[row]) ? v->ordinals[row] : 0;
}

size_t segment_row_from(const segment *s, size_t field, uint64_t ordinal) {
    const segment_vector *v = &s->vectors[field];
    if (ordinal <= v->first_ordinal || ordinal > v->last_ordinal) {
        return ordinal <= v->first_ordinal ? 0 : v->rows;
    }
    /* Ordinals rise by one or more, which bounds the row from both sides. */
    size_t low = v->rows - 1 - min_size(v->last_ordinal - ordinal, v->rows - 1);
    size_t high = min_size(ordinal - v->first_ordinal, v->rows - 1);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (segment_ordinal(s, field, middle) < ordinal) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
