/* A manifest is stored as 64-bit words: its own, then each entry's. A bitmap is left out where all
 * its bits are set. */
#include "core/segment/manifest.h"

#include "core/base/bitmap.h"
#include "core/base/buffer.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/segment/segment_format.h"

status manifest_create(task *t, layout *l, manifest **out) {
    manifest *m = memory_allocate_zeroed(1, sizeof *m + l->count * sizeof *m->next_ordinals);
    if (!m) {
        return fail_memory(t);
    }
    m->layout = layout_retain(l);
    m->identity = random_unique();
    m->next_ordinals = (uint64_t *)(m + 1);
    *out = m;
    return STATUS_OK;
}

void manifest_destroy(manifest *m) {
    if (m) {
        while (m->count > 0) {
            manifest_remove(m, m->count - 1);
        }
        layout_release(m->layout);
        memory_free(m->entries);
        memory_free(m);
    }
}

/* The offsets and the bitmaps lie end to end behind the entry. */
static size_t words_of(const segment *s) {
    size_t words = s->layout->count + bitmap_words(s->slot_count);
    for (size_t field = 0; field < s->layout->count; field++) {
        words += bitmap_words(s->vectors[field].rows);
    }
    return words;
}

status manifest_insert(task *t, manifest *m, size_t position, segment *s, size_t live_slots) {
    size_t fields = m->layout->count;
    manifest_entry **entries = memory_resize(m->entries, m->count + 1, sizeof(manifest_entry *));
    m->entries = entries ? entries : m->entries;
    size_t bytes =
        sizeof(manifest_entry) + fields * sizeof(uint64_t *) + words_of(s) * sizeof(uint64_t);
    manifest_entry *e = entries ? memory_allocate_zeroed(1, bytes) : NULL;
    if (!e) {
        return fail_memory(t);
    }
    e->segment = segment_retain(s);
    e->live_rows = (uint64_t **)(e + 1);
    e->ordinal_offsets = (uint64_t *)(e->live_rows + fields);
    e->live_slots = e->ordinal_offsets + fields;
    bitmap_set_run(e->live_slots, 0, live_slots);
    uint64_t *next = e->live_slots + bitmap_words(s->slot_count);
    for (size_t field = 0; field < fields; field++) {
        e->live_rows[field] = next;
        bitmap_set_run(next, 0, s->vectors[field].rows);
        next += bitmap_words(s->vectors[field].rows);
    }
    memmove(entries + position + 1, entries + position,
            (m->count++ - position) * sizeof(manifest_entry *));
    entries[position] = e;
    return STATUS_OK;
}

void manifest_remove(manifest *m, size_t position) {
    segment_release(m->entries[position]->segment);
    memory_free(m->entries[position]);
    memmove(m->entries + position, m->entries + position + 1,
            (--m->count - position) * sizeof(manifest_entry *));
}

size_t manifest_position(const manifest *m, const segment *s) {
    size_t position = 0;
    while (position < m->count && m->entries[position]->segment != s) {
        position++;
    }
    return position;
}

void manifest_remove_dead(manifest *m) {
    for (size_t i = m->count; i-- > 0;) {
        const manifest_entry *e = m->entries[i];
        size_t bits = 64 * (words_of(e->segment) - m->layout->count);
        if (bitmap_next(e->live_slots, bits, 0) == bits) {
            manifest_remove(m, i);
        }
    }
}

static status hand_over(status result, manifest *m, manifest **out) {
    if (result == STATUS_OK) {
        *out = m;
    } else {
        manifest_destroy(m);
    }
    return result;
}

static status copy_entries(task *t, const manifest *from, manifest *m) {
    for (size_t i = 0; i < from->count; i++) {
        const manifest_entry *e = from->entries[i];
        TRY(manifest_insert(t, m, i, e->segment, 0));
        m->entries[i]->version = e->version;
        m->entries[i]->dead_bytes = e->dead_bytes;
        memcpy(m->entries[i]->ordinal_offsets, e->ordinal_offsets,
               words_of(e->segment) * sizeof(uint64_t));
    }
    return STATUS_OK;
}

status manifest_copy(task *t, const manifest *from, manifest **out) {
    manifest *m = NULL;
    TRY(manifest_create(t, from->layout, &m));
    m->identity = from->identity;
    m->version = from->version;
    m->sequence = from->sequence;
    memcpy(m->next_ordinals, from->next_ordinals, m->layout->count * sizeof *m->next_ordinals);
    return hand_over(copy_entries(t, from, m), m, out);
}

void entry_kill_slot(manifest_entry *e, size_t slot) {
    const segment *s = e->segment;
    bitmap_clear(e->live_slots, slot);
    e->dead_bytes += segment_point(s, slot).payload.size + sizeof(stored_slot) +
                     (s->layout->count + 1) * sizeof(row_link);
}

void entry_kill_row(manifest_entry *e, size_t field, size_t row) {
    bitmap_clear(e->live_rows[field], row);
    e->dead_bytes += e->segment->vectors[field].row_bytes;
}

point entry_point(const manifest_entry *e, size_t slot) {
    point p = segment_point(e->segment, slot);
    p.version = p.version ? p.version : e->version;
    return p;
}

static void put_words(buffer *out, const uint64_t *words, size_t count) {
    buffer_append(out, words, count * sizeof *words);
}

static void put_bitmap(buffer *out, const uint64_t *words, size_t bits) {
    uint64_t is_stored = bitmap_count(words, bits) < bits;
    put_words(out, &is_stored, 1);
    put_words(out, words, is_stored ? bitmap_words(bits) : 0);
}

status manifest_encode(task *t, const manifest *m, span *out) {
    size_t fields = m->layout->count;
    buffer *bytes = NULL;
    TRY(buffer_create(t, &bytes));
    put_words(bytes, (uint64_t[]){m->identity, m->version, m->sequence, m->count}, 4);
    put_words(bytes, m->next_ordinals, fields);
    for (size_t i = 0; i < m->count; i++) {
        const manifest_entry *e = m->entries[i];
        const segment *s = e->segment;
        put_words(
            bytes,
            (uint64_t[]){s->name, s->file->size, s->file->checksum, e->version, e->dead_bytes}, 5);
        put_words(bytes, e->ordinal_offsets, fields);
        put_bitmap(bytes, e->live_slots, s->slot_count);
        for (size_t field = 0; field < fields; field++) {
            put_bitmap(bytes, e->live_rows[field], s->vectors[field].rows);
        }
    }
    *out = buffer_span(bytes);
    return buffer_status(t, bytes);
}

typedef struct {
    span rest;
    segment_finder *find;
    void *context;
} decoding;

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "the file is damaged: its list of segments is malformed");
}

static status take_words(task *t, decoding *d, uint64_t *words, size_t count) {
    size_t size = count * sizeof *words;
    if (size > d->rest.size) {
        return fail_malformed(t);
    }
    memcpy(words, d->rest.data, size);
    d->rest = (span){d->rest.data + size, d->rest.size - size};
    return STATUS_OK;
}

static status take_bitmap(task *t, decoding *d, uint64_t *words, size_t bits) {
    uint64_t is_stored = 0;
    TRY(take_words(t, d, &is_stored, 1));
    TRY(take_words(t, d, words, is_stored ? bitmap_words(bits) : 0));
    return bits % 64 != 0 && words[bits / 64] >> (bits % 64) ? fail_malformed(t) : STATUS_OK;
}

static status add_segment(task *t, decoding *d, segment_file wanted, manifest *m) {
    mapped_file *file = NULL;
    segment *s = NULL;
    char *path = NULL;
    TRY(d->find(t, d->context, wanted, segment_slack(m->layout), &file, &path));
    status result = segment_open(t, m->layout, file, &s);
    if (result != STATUS_OK) {
        memory_free(path);
        return result;
    }
    s->name = wanted.name;
    s->path = path;
    result = s->file->checksum == wanted.checksum
                 ? manifest_insert(t, m, m->count, s, s->slot_count)
                 : fail(t, STATUS_DAMAGED, "a file is damaged: it is not the one that was written");
    segment_release(s);
    return result;
}

static status take_entry(task *t, decoding *d, manifest *m) {
    uint64_t words[5];
    TRY(take_words(t, d, words, COUNT_OF(words)));
    status added = add_segment(t, d, (segment_file){words[0], words[1], words[2]}, m);
    if (added != STATUS_OK) {
        return fail_within(t, added, "segment %016llx", (unsigned long long)words[0]);
    }
    manifest_entry *e = m->entries[m->count - 1];
    e->version = words[3];
    e->dead_bytes = min_size(words[4], entry_bytes(e));
    TRY(take_words(t, d, e->ordinal_offsets, m->layout->count));
    TRY(take_bitmap(t, d, e->live_slots, e->segment->slot_count));
    for (size_t field = 0; field < m->layout->count; field++) {
        TRY(take_bitmap(t, d, e->live_rows[field], e->segment->vectors[field].rows));
    }
    return STATUS_OK;
}

static status take_entries(task *t, decoding *d, manifest *m) {
    uint64_t words[4];
    TRY(take_words(t, d, words, COUNT_OF(words)));
    TRY(take_words(t, d, m->next_ordinals, m->layout->count));
    m->identity = words[0];
    m->version = words[1];
    m->sequence = words[2];
    while (m->count < words[3]) {
        TRY(take_entry(t, d, m));
    }
    return d->rest.size == 0 ? STATUS_OK : fail_malformed(t);
}

status manifest_decode(task *t, layout *l, span bytes, segment_finder *find, void *context,
                       manifest **out) {
    manifest *m = NULL;
    TRY(manifest_create(t, l, &m));
    return hand_over(take_entries(t, &(decoding){bytes, find, context}, m), m, out);
}

static void carry_over(const manifest_entry *from, manifest_entry *to) {
    const segment *before = from->segment;
    const layout *l = to->segment->layout;
    to->version = from->version;
    to->dead_bytes = from->dead_bytes;
    memcpy(to->live_slots, from->live_slots, bitmap_words(before->slot_count) * sizeof(uint64_t));
    for (size_t old = 0; old < before->layout->count; old++) {
        const segment_vector *v = &before->vectors[old];
        size_t field = layout_find(l, before->layout->specs[old].key);
        if (field == l->count) {
            to->dead_bytes += bitmap_count(from->live_rows[old], v->rows) * v->row_bytes;
        } else {
            to->ordinal_offsets[field] = from->ordinal_offsets[old];
            memcpy(to->live_rows[field], from->live_rows[old],
                   bitmap_words(v->rows) * sizeof(uint64_t));
        }
    }
}

static status reopen_entries(task *t, const manifest *from, decoding *d, manifest *m) {
    for (size_t i = 0; i < from->count; i++) {
        const segment *s = from->entries[i]->segment;
        TRY(add_segment(t, d, (segment_file){s->name, s->file->size, s->file->checksum}, m));
        carry_over(from->entries[i], m->entries[i]);
    }
    manifest_remove_dead(m);
    return STATUS_OK;
}

status manifest_reopen(task *t, const manifest *from, layout *l, segment_finder *find,
                       void *context, manifest **out) {
    manifest *m = NULL;
    TRY(manifest_create(t, l, &m));
    m->identity = from->identity;
    m->version = from->version;
    for (size_t field = 0; field < l->count; field++) {
        size_t old = layout_find(from->layout, l->specs[field].key);
        m->next_ordinals[field] = old < from->layout->count ? from->next_ordinals[old] : 0;
    }
    return hand_over(reopen_entries(t, from, &(decoding){.find = find, .context = context}, m), m,
                     out);
}
