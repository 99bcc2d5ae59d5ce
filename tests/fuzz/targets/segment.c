/* Changes the sections of two sound segments, or their manifest, gives them good checksums, and
 * restores the snapshot that they make. A change is a byte that chooses the section, two bytes of
 * offset and one of length, and then so many bytes to put there. Without any, the offset is the
 * section's new size. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/collection/collection_state.h"
#include "core/segment/segment_format.h"
#include "core/store/folder.h"
#include "tests/fuzz/fuzz.h"

static const vector_spec specs[] = {{"dense", DISTANCE_EUCLID, .size = 2},
                                    {"leaves", DISTANCE_LEAF, .size = 2},
                                    {"sparse", DISTANCE_DOT, .size = 1, .form = FORM_SPARSE},
                                    {"multi", DISTANCE_DOT, .size = 2, .form = FORM_MULTI}};

enum {
    VECTORS = COUNT_OF(specs),
    SEGMENTS = 2,
    SECTIONS = SECTIONS_BEFORE_VECTORS + VECTORS * SECTIONS_A_VECTOR,
    MANIFEST = SEGMENTS * SECTIONS,
    POINTS = 70, /* more than one run of links */
    SECTION_BYTES = 1 << 16,
    SNAPSHOT_ALIGNMENT = 64 << 10
};

typedef struct {
    size_t size;
    char bytes[SECTION_BYTES];
} piece;

/* Each segment's sections, and then the manifest. */
static piece sound[MANIFEST + 1], changed[MANIFEST + 1];
/* Where the manifest has each segment's size, which its checksum follows. */
static size_t size_offsets[SEGMENTS];

static status upsert(task *t, collection *c, uint32_t first, uint32_t end) {
    for (uint32_t id = first; id < end; id++) {
        /* As floats these are nearly 0 and 1; as a sparse row, an index and its value. */
        uint32_t numbers[] = {id % 9, 0x3f800000};
        span ragged = {(const char *)numbers, sizeof numbers};
        const void *vectors[] = {numbers, id == 66 ? NULL : numbers, &ragged, &ragged};
        point_input p = {point_id_of(id), span_of(id % 2 ? "{\"a\":[1]}" : ""), vectors};
        TRY(collection_edit(t, c, &(edit){EDIT_UPSERT, &p, .point_count = 1}, 1, NULL));
    }
    return STATUS_OK;
}

static status seal_now(task *t, writer *w, void *unused) {
    (void)unused;
    return writer_seal(t, w);
}

/* The second segment replaces points of the first, and names its rows by ordinal. */
static status fill(task *t, collection *c, void *unused) {
    (void)unused;
    point_id ids[] = {point_id_of(3), point_id_of(68), point_id_of(5)};
    edit edits[] = {{EDIT_SET_PAYLOAD, .ids = ids, .id_count = 2, .payload = span_of("{\"b\":2}")},
                    {EDIT_DELETE, .ids = ids + 2, .id_count = 1}};
    TRY(upsert(t, c, 0, POINTS));
    TRY(writer_run(t, &c->writer, seal_now, NULL));
    TRY(collection_edit(t, c, edits, COUNT_OF(edits), NULL));
    TRY(upsert(t, c, POINTS - 1, POINTS + 2));
    return writer_run(t, &c->writer, seal_now, NULL);
}

static void keep(piece *to, span bytes) {
    require(bytes.size <= SECTION_BYTES);
    memcpy(to->bytes, bytes.data, to->size = bytes.size);
}

static status make_sound(task *t, catalog *cat) {
    collection *c = NULL;
    const snapshot *s = NULL;
    span encoded;
    TRY(catalog_create(t, cat, &(collection_plan){"sound", specs, VECTORS, .fill = fill}));
    TRY(catalog_find(t, cat, "sound", &c));
    TRY(collection_snapshot(t, c, &s));
    const manifest *m = s->generation->sealed.manifest;
    require(m->count == SEGMENTS);
    TRY(manifest_encode(t, m, &encoded));
    keep(&sound[MANIFEST], encoded);
    for (size_t i = 0; i < SEGMENTS; i++) {
        const mapped_file *file = m->entries[i]->segment->file;
        uint64_t words[] = {file->size, file->checksum};
        const char *found = memmem(encoded.data, encoded.size, words, sizeof words);
        require(found);
        size_offsets[i] = (size_t)(found - encoded.data);
        for (size_t section = 0; section < SECTIONS; section++) {
            keep(&sound[i * SECTIONS + section], mapped_section(file, section));
        }
    }
    return STATUS_OK;
}

static void apply_changes(span input) {
    for (size_t i = 0; i <= MANIFEST; i++) {
        keep(&changed[i], (span){sound[i].bytes, sound[i].size});
    }
    while (input.size >= 4) {
        const uint8_t *head = (const uint8_t *)input.data;
        piece *to = &changed[head[0] % (MANIFEST + 1)];
        size_t offset = (size_t)head[2] << 8 | head[1];
        size_t size = min_size(head[3] % 17, input.size - 4);
        if (size == 0) {
            memset(to->bytes + to->size, 0, offset - min_size(offset, to->size));
            to->size = offset;
        } else if (to->size > 0) {
            offset %= to->size;
            memcpy(to->bytes + offset, head + 4, min_size(size, to->size - offset));
        }
        input = span_after(input, 4 + size);
    }
}

static void close_file(void *file) {
    mapped_file_close(file);
}

static void destroy_writer(void *w) {
    section_writer_destroy(w);
}

static status write_segment(task *t, const char *folder, size_t number, mapped_file **out) {
    section_writer *w = NULL;
    char *path = NULL;
    TRY(section_writer_create(t, folder, SECTIONS, &w));
    TRY(task_defer(t, destroy_writer, w));
    for (size_t i = 0; i < SECTIONS; i++) {
        const piece *section = &changed[number * SECTIONS + i];
        TRY(section_write(t, w, i, section->bytes, section->size));
    }
    TRY(section_writer_finish_unless_small(t, w, out, &path));
    memory_free(path);
    uint64_t words[] = {(*out)->size, (*out)->checksum};
    memcpy(changed[MANIFEST].bytes + size_offsets[number], words, sizeof words);
    return task_defer(t, close_file, *out);
}

static status write_database(task *t, const char *folder, const char *path) {
    database *db = NULL;
    span encoded;
    TRY(layout_encode(t, specs, VECTORS, &encoded));
    TRY(collection_file_draft(t, folder, &db));
    span list = {changed[MANIFEST].bytes, changed[MANIFEST].size};
    require(collection_file_put_part(t, db, PART_LAYOUT, encoded) == STATUS_OK);
    require(collection_file_put_part(t, db, PART_MANIFEST, list) == STATUS_OK);
    status copied = database_copy(t, db, path);
    database_close(db);
    return copied;
}

static status write_snapshot(task *t, const char *folder, const char **path) {
    mapped_file *segments[SEGMENTS];
    for (size_t i = 0; i < SEGMENTS; i++) {
        TRY(write_segment(t, folder, i, &segments[i]));
    }
    TRY(folder_temporary_path(t, folder, path));
    TRY(write_database(t, folder, *path));
    int file = open(*path, O_WRONLY | O_CLOEXEC);
    for (size_t i = 0; i < SEGMENTS; i++) {
        off_t start = (off_t)round_up((size_t)lseek(file, 0, SEEK_END), SNAPSHOT_ALIGNMENT);
        require(pwrite(file, segments[i]->data, segments[i]->size, start) > 0);
    }
    close(file);
    return STATUS_OK;
}

status fuzz_segment(task *t, span input) {
    const char *folder = NULL;
    const char *path = NULL;
    catalog *cat = NULL;
    require(fuzz_catalog(t, &folder, &cat) == STATUS_OK);
    require(sound[MANIFEST].size > 0 || make_sound(t, cat) == STATUS_OK);
    apply_changes(input);
    require(write_snapshot(t, folder, &path) == STATUS_OK);
    return fuzz_restore(t, cat, path);
}
