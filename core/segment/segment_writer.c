#include "core/segment/segment_writer.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/buffer.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/segment/segment_format.h"
#include "core/store/folder.h"

/* An id, its place in the order and its buckets take about 48 bytes while a segment is written. */
enum { LEAST_SLOT_LIMIT = 1 << 16, MEMORY_A_SLOT = 512 };

typedef struct {
    vector_writer *kind; /* made with the first row */
    const vector_part *neighbour;
    size_t rows;
    row_link run; /* the first link of the 64 slots being written, while the rest follow it */
} field_writer;

struct segment_writer {
    const char *folder;
    layout *layout;
    section_writer *file; /* NULL between segments */
    buffer ids;           /* point_id, for each slot */
    buffer points;        /* uint32_t: the slots that are not stubs */
    bool is_unsorted;
    row_link *no_links;
    field_writer *fields;
};

size_t segment_most_slots(void) {
    size_t fitting = memory_limit() ? memory_limit() / MEMORY_A_SLOT : SIZE_MAX;
    return min_size(max_size(fitting, LEAST_SLOT_LIMIT), SEGMENT_MOST_SLOTS / 2);
}

static void clear(segment_writer *w) {
    section_writer_destroy(w->file);
    w->file = NULL;
    buffer_free(&w->ids);
    buffer_free(&w->points);
    w->is_unsorted = false;
    for (size_t i = 0; i < w->layout->count; i++) {
        w->fields[i].rows = 0;
    }
}

static void destroy(void *object) {
    segment_writer *w = object;
    clear(w);
    for (field_writer *f = w->fields; f < w->fields + w->layout->count; f++) {
        if (f->kind) {
            f->kind->kind->destroy_writer(f->kind);
        }
    }
}

status segment_writer_create(task *t, const char *folder, layout *l,
                             const vector_part *const *neighbours, segment_writer **out) {
    segment_writer *w = NULL;
    TRY(TASK_NEW(t, w, 1));
    TRY(TASK_NEW(t, w->fields, l->count));
    TRY(TASK_RESERVE(t, w->no_links, l->count));
    w->folder = folder;
    w->layout = l;
    for (size_t i = 0; i < l->count; i++) {
        w->fields[i].neighbour = neighbours[i];
        w->no_links[i] = NO_LINK;
    }
    *out = w;
    return task_defer(t, destroy, w);
}

static status begin(task *t, segment_writer *w) {
    return w->file
               ? STATUS_OK
               : section_writer_create(t, w->folder, first_section_of(w->layout->count), &w->file);
}

size_t segment_writer_slots(const segment_writer *w) {
    return w->ids.size / sizeof(point_id);
}

size_t segment_writer_rows(const segment_writer *w, size_t field) {
    return w->fields[field].rows;
}

size_t segment_writer_bytes(const segment_writer *w) {
    return w->file ? section_writer_bytes(w->file) : 0;
}

static status add_link(task *t, segment_writer *w, size_t field, size_t slot, row_link link) {
    row_link *run = &w->fields[field].run;
    size_t first = first_section_of(field);
    if (slot % 64 == 0) {
        *run = link;
    } else if (*run != NO_LINK && link != *run + slot % 64) {
        *run = NO_LINK;
    }
    TRY(section_write(t, w->file, first + SECTION_LINKS, &link, sizeof link));
    return slot % 64 == 63 ? section_write(t, w->file, first + SECTION_RUNS, run, sizeof *run)
                           : STATUS_OK;
}

static status add_slot(task *t, segment_writer *w, point p, const row_link *links) {
    size_t slot = segment_writer_slots(w);
    if (slot == SEGMENT_MOST_SLOTS) {
        return fail(t, STATUS_TOO_LARGE, "a segment holds at most %d points", SEGMENT_MOST_SLOTS);
    }
    TRY(begin(t, w));
    if (p.payload.size > 0) {
        TRY(section_write(t, w->file, SECTION_PAYLOADS, p.payload.data, p.payload.size));
        TRY(section_write(t, w->file, SECTION_PAYLOADS, "", 1));
    }
    stored_slot stored = {p.id.high, p.id.low, p.version,
                          section_size(w->file, SECTION_PAYLOADS) |
                              (p.id.is_uuid ? SLOT_HAS_UUID : 0)};
    TRY(section_write(t, w->file, SECTION_SLOTS, &stored, sizeof stored));
    for (size_t field = 0; field < w->layout->count; field++) {
        TRY(add_link(t, w, field, slot, links[field]));
    }
    const point_id *ids = (const void *)w->ids.data;
    w->is_unsorted |= slot > 0 && point_id_compare(ids[slot - 1], p.id) > 0;
    buffer_append(&w->ids, &p.id, sizeof p.id);
    return buffer_status(t, &w->ids);
}

status segment_add_point(task *t, segment_writer *w, point p, const row_link *links) {
    buffer_append(&w->points, &(uint32_t){(uint32_t)segment_writer_slots(w)}, sizeof(uint32_t));
    TRY(buffer_status(t, &w->points));
    return add_slot(t, w, p, links);
}

status segment_add_stub(task *t, segment_writer *w, point_id id) {
    return add_slot(t, w, (point){.id = id}, w->no_links);
}

static vector_sink sink_of(const segment_writer *w, size_t field) {
    return (vector_sink){w->file, first_section_of(field) + SECTION_OF_KIND};
}

status segment_add_rows(task *t, segment_writer *w, size_t field, row_run rows) {
    const vector_spec *spec = &w->layout->specs[field];
    const vector_kind *kind = vector_kind_of(spec);
    field_writer *f = &w->fields[field];
    size_t first = first_section_of(field);
    if (rows.count == 0) {
        return STATUS_OK;
    }
    TRY(begin(t, w));
    TRY(f->kind ? STATUS_OK : kind->create_writer(t, spec, f->neighbour, &f->kind));
    /* The rows come first, as the largest section is best written first. */
    TRY(kind->write_rows(t, f->kind, sink_of(w, field), rows.cells, rows.count));
    f->rows += rows.count;
    TRY(section_write(t, w->file, first + SECTION_ORDINALS, rows.ordinals,
                      rows.count * sizeof *rows.ordinals));
    return section_write(t, w->file, first + SECTION_OWNERS, rows.owners,
                         rows.count * sizeof *rows.owners);
}

static int compare_slots(const void *left, const void *right, void *all_ids) {
    const point_id *ids = all_ids;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int order = point_id_compare(ids[a], ids[b]);
    return order ? order : (a > b) - (a < b);
}

/* Of slots with one id, only the last can be live, so only it is found. */
static void fill_buckets(const segment_writer *w, uint64_t seed, uint32_t *buckets, size_t count) {
    const point_id *ids = (const void *)w->ids.data;
    const uint32_t *order = (const void *)w->points.data;
    size_t points = w->points.size / sizeof *order;
    for (size_t rank = 0; rank < points; rank++) {
        point_id id = ids[order[rank]];
        if (rank + 1 < points && point_id_compare(id, ids[order[rank + 1]]) == 0) {
            continue;
        }
        uint64_t hash = point_id_hash(id, seed);
        size_t at = first_bucket(hash, count);
        while (buckets[at] != 0) {
            at = at + 1 == count ? 0 : at + 1;
        }
        buckets[at] = bucket_tag(hash) | (order[rank] + 1);
    }
}

static status write_ids(task *t, segment_writer *w, uint64_t seed) {
    size_t points = w->points.size / sizeof(uint32_t);
    if (w->is_unsorted && points > 0) {
        qsort_r(w->points.data, points, sizeof(uint32_t), compare_slots, w->ids.data);
    }
    TRY(section_write(t, w->file, SECTION_ID_ORDER, w->points.data, w->points.size));
    size_t count = points + points / 2 + 1;
    uint32_t *buckets = NULL;
    TRY(TASK_NEW(t, buckets, count));
    fill_buckets(w, seed, buckets, count);
    return section_write(t, w->file, SECTION_ID_HASH, buckets, count * sizeof *buckets);
}

static status end_sections(task *t, segment_writer *w) {
    segment_header header = {segment_writer_slots(w), random_unique()};
    TRY(section_write(t, w->file, SECTION_HEADER, &header, sizeof header));
    for (size_t field = 0; field < w->layout->count; field++) {
        field_writer *f = &w->fields[field];
        TRY(section_write(t, w->file, SECTION_HEADER,
                          &(vector_header){f->rows, w->layout->specs[field].key},
                          sizeof(vector_header)));
        TRY(f->rows > 0 ? f->kind->kind->end_part(t, f->kind, sink_of(w, field)) : STATUS_OK);
    }
    task_mark mark = task_take_mark(t);
    status result = write_ids(t, w, header.hash_seed);
    task_rewind(t, mark);
    return result;
}

status segment_writer_finish(task *t, segment_writer *w, segment **out) {
    *out = NULL;
    if (segment_writer_slots(w) == 0) {
        return STATUS_OK;
    }
    mapped_file *file = NULL;
    char *path = NULL;
    TRY(end_sections(t, w));
    TRY(section_writer_finish(t, w->file, segment_slack(w->layout), &file, &path));
    clear(w);
    segment *made = NULL;
    status result = segment_open(t, w->layout, file, &made);
    if (result != STATUS_OK) {
        unlink(path);
        memory_free(path);
        return result;
    }
    made->name = random_unique();
    made->path = path;
    made->is_draft = true;
    result = file_sync(t, path);
    if (result != STATUS_OK) {
        segment_release(made);
        return result;
    }
    *out = made;
    return STATUS_OK;
}
