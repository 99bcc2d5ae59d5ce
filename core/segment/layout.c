/* A layout is stored as one stored_spec for each vector, each followed by its key, if it has
 * one, and its terminated name. Without a key, a vector's place is its key. */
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
    if (spec->distance >= DISTANCE_COUNT || spec->form >= FORM_COUNT ||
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

status layout_decode(task *t, span bytes, layout **out) {
    size_t count = 0;
    if (!read_specs(bytes, NULL, &count)) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: its list of vectors is malformed");
    }
    layout *l = memory_allocate_zeroed(1, sizeof *l + count * sizeof *l->specs + bytes.size);
    if (!l) {
        return fail_memory(t);
    }
    char *copy = (char *)(l->specs + count);
    if (bytes.size > 0) {
        memcpy(copy, bytes.data, bytes.size);
    }
    read_specs((span){copy, bytes.size}, l->specs, &l->count);
    if (check_specs(t, l->specs, l->count) != STATUS_OK) {
        memory_free(l);
        return fail_within(t, STATUS_DAMAGED, "the file is damaged");
    }
    l->owner = compute_new_id();
    *out = layout_retain(l);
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
        memory_free(l);
    }
}
