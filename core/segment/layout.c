/* A layout is stored as one stored_spec for each vector, each followed by its key, if it has
 * one, and its terminated name. Without a key, a vector's place is its key. A shard's layout ends
 * in a nameless placeholder, whose size is the number of shards and whose key is the shard. */
#include "core/segment/layout.h"

#include "core/base/buffer.h"
#include "core/base/limit.h"
#include "core/base/memory.h"
#include "core/compute/compute.h"

enum { MOST_VECTORS = 1024, MOST_CELLS = 1 << 24 };

typedef struct {
    uint8_t distance, form, datatype, has_key;
    uint32_t size;
} stored_spec;

static bool is_possible(const vector_spec *spec) {
    if (spec->distance >= DISTANCE_COUNT || spec->form >= FORM_PLACEHOLDER ||
        spec->datatype >= DATATYPE_COUNT) {
        return false;
    }
    if (spec->form == FORM_SPARSE) {
        return spec->distance == DISTANCE_DOT && spec->size == 1 &&
               spec->datatype == DATATYPE_FLOAT32;
    }
    bool is_usual = spec->form == FORM_PLAIN && spec->datatype == DATATYPE_FLOAT32;
    return is_usual || metric_of(spec->distance)->kind == &dense_vectors;
}

static status check_specs(task *t, const vector_spec *specs, size_t count) {
    if (count > MOST_VECTORS) {
        return fail(t, STATUS_INVALID, "vectors: expected at most %d, received %zu", MOST_VECTORS,
                    count);
    }
    for (size_t i = 0; i < count; i++) {
        if (specs[i].size == 0 || specs[i].size > MOST_CELLS) {
            return fail(t, STATUS_INVALID, "size: expected 1 to %d, received %zu", MOST_CELLS,
                        specs[i].size);
        }
        if (!is_possible(&specs[i])) {
            return fail(t, STATUS_INVALID,
                        "vectors: the distance of \"%s\" does not go with its datatype or "
                        "multivector_config",
                        specs[i].name);
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(specs[earlier].name, specs[i].name) == 0) {
                return fail(t, STATUS_INVALID, "vectors: the name \"%s\" is given twice",
                            specs[i].name);
            }
        }
    }
    return STATUS_OK;
}

status layout_encode(task *t, const vector_spec *specs, size_t count, span *out) {
    buffer *bytes = NULL;
    TRY(buffer_create(t, &bytes));
    for (size_t i = 0; i < count; i++) {
        TRY(limit_check(t, LIMIT_DIMENSIONS, specs[i].size));
        stored_spec stored = {specs[i].distance, specs[i].form, specs[i].datatype,
                              specs[i].key != 0, (uint32_t)specs[i].size};
        buffer_append(bytes, &stored, sizeof stored);
        buffer_append(bytes, &specs[i].key, stored.has_key ? sizeof specs[i].key : 0);
        buffer_append(bytes, specs[i].name, strlen(specs[i].name) + 1);
    }
    TRY(check_specs(t, specs, count));
    *out = buffer_span(bytes);
    return buffer_status(t, bytes);
}

/* Only counts if `specs` is NULL. The names point into `bytes`. */
static bool read_specs(span bytes, vector_spec *specs, size_t *count) {
    *count = 0;
    for (size_t at = 0; at < bytes.size; ++*count) {
        stored_spec stored;
        if (bytes.size - at <= sizeof stored) {
            return false;
        }
        memcpy(&stored, bytes.data + at, sizeof stored);
        at += sizeof stored;
        uint64_t key = *count;
        if (stored.has_key && bytes.size - at <= sizeof key) {
            return false;
        }
        if (stored.has_key) {
            memcpy(&key, bytes.data + at, sizeof key);
            at += sizeof key;
        }
        size_t length = strnlen(bytes.data + at, bytes.size - at);
        if (at + length == bytes.size) {
            return false;
        }
        if (specs) {
            specs[*count] = (vector_spec){bytes.data + at, stored.distance, stored.size,
                                          stored.form,     stored.datatype, key};
        }
        at += length + 1;
    }
    return true;
}

status layout_encode_shard(task *t, shard share, span *bytes) {
    if (share.count < 2) {
        return STATUS_OK;
    }
    buffer *longer = NULL;
    stored_spec stored = {.form = FORM_PLACEHOLDER, .has_key = true, .size = share.count};
    TRY(buffer_create(t, &longer));
    buffer_append(longer, bytes->data, bytes->size);
    buffer_append(longer, &stored, sizeof stored);
    buffer_append(longer, &(uint64_t){share.index}, sizeof(uint64_t));
    buffer_append(longer, "", 1);
    *bytes = buffer_span(longer);
    return buffer_status(t, longer);
}

span layout_whole_bytes(const layout *l, span bytes) {
    bytes.size -= layout_is_sharded(l) ? sizeof(stored_spec) + sizeof(uint64_t) + 1 : 0;
    return bytes;
}

static layout *allocate(size_t count, size_t text_bytes) {
    layout *l = memory_allocate_zeroed(1, sizeof *l + count * sizeof *l->specs + text_bytes);
    if (l) {
        l->whole = layout_retain(l);
        l->owner = compute_new_id();
    }
    return l;
}

/* Takes the whole one, even on failure. */
static status derive_shard(task *t, layout *whole, shard share, layout **out) {
    layout *l = allocate(2 * whole->count, 0);
    if (!l) {
        layout_release(whole);
        return fail_memory(t);
    }
    l->whole = whole;
    l->shard = share;
    l->count = 2 * whole->count;
    for (size_t i = 0; i < whole->count; i++) {
        vector_spec spec = l->specs[whole->count + i] = whole->specs[i];
        l->specs[i] =
            (vector_spec){spec.name, .size = 1, .form = FORM_PLACEHOLDER, .key = ~spec.key};
    }
    *out = l;
    return STATUS_OK;
}

static shard take_shard(layout *l) {
    const vector_spec *last = l->count > 0 ? &l->specs[l->count - 1] : NULL;
    if (!last || last->form != FORM_PLACEHOLDER || last->key >= last->size) {
        return (shard){0};
    }
    l->count--;
    return (shard){(uint32_t)last->key, (uint32_t)last->size};
}

status layout_decode(task *t, span bytes, layout **out) {
    size_t count = 0;
    if (!read_specs(bytes, NULL, &count)) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: its list of vectors is malformed");
    }
    layout *l = allocate(count, bytes.size);
    if (!l) {
        return fail_memory(t);
    }
    char *copy = (char *)(l->specs + count);
    if (bytes.size > 0) {
        memcpy(copy, bytes.data, bytes.size);
    }
    read_specs((span){copy, bytes.size}, l->specs, &l->count);
    shard share = take_shard(l);
    if (check_specs(t, l->specs, l->count) != STATUS_OK) {
        memory_free(l);
        return fail_within(t, STATUS_DAMAGED, "the file is damaged");
    }
    if (share.count > 0) {
        return derive_shard(t, l, share, out);
    }
    *out = l;
    return STATUS_OK;
}

size_t layout_find(const layout *l, uint64_t key) {
    size_t field = 0;
    while (field < l->count && l->specs[field].key != key) {
        field++;
    }
    return field;
}

layout *layout_retain(layout *l) {
    atomic_fetch_add(&l->references, 1);
    return l;
}

void layout_release(layout *l) {
    if (l && atomic_fetch_sub(&l->references, 1) == 1) {
        layout_release(layout_is_sharded(l) ? l->whole : NULL);
        memory_free(l);
    }
}
