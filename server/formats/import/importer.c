#include "server/formats/import/importer.h"

#include <inttypes.h>
#include <pthread.h>

#include "core/base/clock.h"
#include "core/base/limit.h"
#include "core/base/log.h"
#include "core/forest/features.h"
#include "server/formats/import/preview.h"

enum { REPORT_SECONDS = 5, READ_AHEAD_FROM_BYTES = 1 << 20, PREVIEW_ROWS = 5 };

/* Gives ids to the rows that have none. */
typedef struct {
    bool has_room;
    uint64_t first, count;
    bool has_rival;
    uint64_t rival; /* the lowest id from `first` up that the file itself gives */
} id_counter;

typedef struct {
    const import_request *asked;
    const char *collection_name;
    const snapshot *snapshot;
    import_plan plan;
    void *reader;
    import *running;
    id_counter ids;
    size_t rows, most_rows, vector_size;
    json_writer preview;
} importer;

/* Reading a slice takes about as long as storing one, so the next is read on another thread, which
 * needs a task of its own. */
typedef struct {
    task task;
    const importer *owner;
    import_slice slice;
    status outcome;
} slice_reading;

static status plan_vectors(task *t, importer *im) {
    const import_request *asked = im->asked;
    size_t count = snapshot_field_count(im->snapshot);
    vector_shape *shapes = NULL;
    TRY(TASK_NEW(t, shapes, count));
    for (size_t i = 0; i < count; i++) {
        const vector_spec *spec = &snapshot_field_at(im->snapshot, i)->spec;
        shapes[i] =
            (vector_shape){spec->name, vector_kind_of(spec)->cells, row_bytes(spec) / sizeof(float),
                           .is_ragged = spec_is_ragged(spec)};
    }
    im->plan = (import_plan){.source = asked->source,
                             .options = asked->options,
                             .shapes = shapes,
                             .shape_count = count,
                             .is_merge = asked->mode == IMPORT_MERGE,
                             .is_vector_named = asked->vector_name != NULL};

    const vector_field *field = count == 1 ? snapshot_field_at(im->snapshot, 0) : NULL;
    status found = field && !asked->vector_name
                       ? STATUS_OK
                       : snapshot_field(t, im->snapshot, asked->vector_name, &field);
    if (found != STATUS_OK) {
        bool may_do_without = asked->format->names_vectors ||
                              (asked->format->has_payloads && asked->mode == IMPORT_MERGE);
        return may_do_without && !asked->vector_name && !asked->holds_features ? STATUS_OK : found;
    }
    TRY(asked->format->names_vectors
            ? STATUS_OK
            : vector_expect_plain(t, &field->spec, "an import of this format"));
    im->plan.chosen = &shapes[field->index];
    if (asked->holds_features) {
        const forest_model *model = NULL;
        TRY(forest_model_of(t, field, &model));
        shapes[field->index] =
            (vector_shape){field->spec.name, model->cells, model->features, .model = model};
    }
    return STATUS_OK;
}

static status plan_from_file(task *t, importer *im) {
    const import_format *format = im->asked->format;
    vector_shape *shape = NULL;
    TRY(TASK_NEW(t, shape, 1));
    *shape = (vector_shape){"", NUMBERS_FLOAT, .size = 0};
    im->plan = (import_plan){im->asked->source, im->asked->options, shape, 1, .chosen = shape};
    task_mark mark = task_take_mark(t);
    size_t size = 0;
    TRY(format->measure(t, &im->plan, &size));
    task_rewind(t, mark);
    TRY(limit_check(t, LIMIT_DIMENSIONS, size));
    shape->size = size;
    if (size == 0) {
        im->plan = (import_plan){im->asked->source, im->asked->options, .is_merge = true};
    }
    return size > 0 || format->has_payloads
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "the file's first row holds no vector");
}

static status start_counting(task *t, importer *im) {
    im->ids = (id_counter){.has_room = true, .first = im->asked->first_id};
    if (im->asked->has_first_id || im->asked->mode == IMPORT_MERGE || !im->running) {
        return STATUS_OK;
    }
    /* Running out of ids matters only once a row needs one. */
    status reserved = import_reserve_ids(t, im->running, im->most_rows, &im->ids.first);
    im->ids.has_room = reserved == STATUS_OK;
    return reserved == STATUS_INVALID ? STATUS_OK : reserved;
}

static status settle_id(task *t, id_counter *ids, import_row *row) {
    if (!row->has_id) {
        if (!ids->has_room || ids->count > UINT64_MAX - ids->first) {
            return fail(t, STATUS_INVALID,
                        "ids would count past %" PRIu64 ": give a lower first_id", UINT64_MAX);
        }
        row->id = point_id_of(ids->first + ids->count++);
    } else if (!row->id.is_uuid && row->id.low >= ids->first &&
               (!ids->has_rival || row->id.low < ids->rival)) {
        ids->has_rival = true;
        ids->rival = row->id.low;
    }
    if (ids->has_rival && ids->rival - ids->first < ids->count) {
        return fail(t, STATUS_INVALID,
                    "id %" PRIu64 " is both in the file and counted out to a row without an id: "
                    "give every row an id, or another first_id",
                    ids->rival);
    }
    return STATUS_OK;
}

static status fail_at(task *t, status code, const importer *im, const import_row *row) {
    return fail_within(t, code, "%s %zu", im->asked->format->place_name, row->place);
}

static status read_ragged(task *t, const importer *im, size_t which, const span *text,
                          const void **cells) {
    const json *node = NULL;
    TRY(json_parse(t, *text, &node));
    return im->asked->read_ragged(t, node, snapshot_field_at(im->snapshot, which), cells);
}

static status prepare_ragged(task *t, const importer *im, const import_slice *slice, size_t which,
                             const void **vectors) {
    const slice_vectors *given = &slice->vectors[which];
    for (size_t row = 0; row < given->cells.rows; row++) {
        size_t owner = given->owners[row];
        status read = read_ragged(t, im, which, matrix_row(&given->cells, row),
                                  &vectors[owner * im->plan.shape_count + which]);
        if (read != STATUS_OK) {
            return fail_at(t, read, im, &slice->rows[owner]);
        }
    }
    return STATUS_OK;
}

/* `vectors` has a pointer for each of the slice's rows and each of the collection's vectors. */
static status prepare_vectors(task *t, const importer *im, const import_slice *slice, size_t which,
                              const void **vectors) {
    const vector_field *field = snapshot_field_at(im->snapshot, which);
    const slice_vectors *given = &slice->vectors[which];
    matrix cells = given->cells;
    if (cells.rows == 0) {
        return STATUS_OK;
    }
    if (im->plan.shapes[which].is_ragged) {
        return prepare_ragged(t, im, slice, which, vectors);
    }
    if (im->plan.shapes[which].model) {
        matrix features = cells;
        TRY(forest_leaves(t, im->plan.shapes[which].model, &features, &cells));
    }
    size_t bad_row = 0;
    status prepared = vector_kind_of(&field->spec)->prepare(t, &field->spec, &cells, &bad_row);
    if (prepared != STATUS_OK) {
        return fail_at(t, prepared, im, &slice->rows[given->owners[bad_row]]);
    }
    for (size_t row = 0; row < cells.rows; row++) {
        vectors[given->owners[row] * im->plan.shape_count + which] = matrix_row(&cells, row);
    }
    return STATUS_OK;
}

/* What import_add() would refuse. */
static status check_points_exist(task *t, const importer *im, const import_slice *slice) {
    for (const import_row *row = slice->rows; row < slice->rows + slice->count; row++) {
        char id[POINT_ID_TEXT_BYTES];
        if (snapshot_find(im->snapshot, row->id) == NO_SLOT) {
            task_describe(t, "No point with id %s found", point_id_format(row->id, id));
            return fail_at(t, STATUS_NOT_FOUND, im, row);
        }
    }
    return STATUS_OK;
}

/* Before the vectors are prepared, so that it shows them as the file has them. */
static void take_preview(importer *im, const import_slice *slice) {
    for (size_t i = 0; i < slice->count && im->rows + i < PREVIEW_ROWS; i++) {
        preview_put_point(&im->preview, &im->plan, slice, i);
    }
    for (size_t which = 0; which < im->plan.shape_count && im->vector_size == 0; which++) {
        const matrix *cells = &slice->vectors[which].cells;
        im->vector_size = cells->rows > 0 && !im->plan.shapes[which].is_ragged ? cells->columns : 0;
    }
}

static status add_slice(task *t, importer *im, const import_slice *slice) {
    size_t fields = im->plan.shape_count;
    point_input *points = NULL;
    const void **vectors = NULL;
    TRY(TASK_RESERVE(t, points, slice->count));
    TRY(TASK_NEW(t, vectors, slice->count * fields));
    for (size_t i = 0; i < slice->count; i++) {
        import_row *row = &slice->rows[i];
        if (settle_id(t, &im->ids, row) != STATUS_OK) {
            return fail_at(t, STATUS_INVALID, im, row);
        }
        points[i] = (point_input){row->id, row->payload, vectors + i * fields};
    }
    if (im->asked->is_dry_run) {
        take_preview(im, slice);
    }
    for (size_t which = 0; im->snapshot && which < fields; which++) {
        TRY(prepare_vectors(t, im, slice, which, vectors));
    }
    im->rows += slice->count;
    if (!im->asked->is_dry_run) {
        return import_add(t, im->running, points, slice->count);
    }
    return im->asked->mode == IMPORT_MERGE ? check_points_exist(t, im, slice) : STATUS_OK;
}

static void *read_slice(void *context) {
    slice_reading *reading = context;
    const importer *im = reading->owner;
    task_rewind(&reading->task, (task_mark){0});
    slice_clear(&im->plan, &reading->slice);
    reading->outcome = im->asked->format->read(&reading->task, im->reader, &reading->slice);
    return NULL;
}

static void finish_reading(void *reading) {
    task_finish(&((slice_reading *)reading)->task);
}

static status start_reading(task *t, const importer *im, slice_reading **out) {
    TRY(TASK_NEW(t, *out, 1));
    (*out)->owner = im;
    task_start(&(*out)->task, t->runtime);
    (*out)->task.categories_are_codes = t->categories_are_codes;
    TRY(task_defer(t, finish_reading, *out));
    return slice_create(t, &im->plan, im->most_rows, &(*out)->slice);
}

static status add_while_reading(task *t, importer *im, const import_slice *slice,
                                slice_reading *next) {
    pthread_t thread;
    bool is_ahead = im->plan.source.size >= READ_AHEAD_FROM_BYTES &&
                    pthread_create(&thread, NULL, read_slice, next) == 0;
    status added = add_slice(t, im, slice);
    if (is_ahead) {
        pthread_join(thread, NULL);
    } else if (added == STATUS_OK) {
        read_slice(next);
    }
    return added;
}

static status add_all_slices(task *t, importer *im) {
    slice_reading *readings[2];
    TRY(start_reading(t, im, &readings[0]));
    TRY(start_reading(t, im, &readings[1]));
    read_slice(readings[0]);
    task_mark mark = task_take_mark(t);
    double reported = clock_seconds();
    for (size_t turn = 0;; turn = 1 - turn) {
        const slice_reading *ready = readings[turn];
        if (ready->outcome != STATUS_OK) {
            return fail(t, ready->outcome, "%s", ready->task.message);
        }
        TRY(task_check(t));
        if (ready->slice.count == 0) {
            return STATUS_OK;
        }
        TRY(add_while_reading(t, im, &ready->slice, readings[1 - turn]));
        task_rewind(t, mark);
        if (clock_seconds() - reported >= REPORT_SECONDS && !im->asked->is_dry_run) {
            reported = clock_seconds();
            log_write(LOG_INFO, "importing into %s: %zu rows, %zu%%", im->collection_name, im->rows,
                      im->rows * 100 / max_size(im->most_rows, im->rows));
        }
    }
}

static status report(task *t, importer *im) {
    const import_request *asked = im->asked;
    if (asked->format->describe) {
        TRY(asked->format->describe(t, im->reader, asked->read_as));
    }
    json_end_array(&im->preview);
    TRY(buffer_status(t, im->preview.out));
    import_outcome outcome = {im->rows, im->ids.count > 0 || im->rows == 0, im->ids.first,
                              im->vector_size, buffer_span(im->preview.out)};
    return asked->report(t, asked->context, &outcome);
}

status import_file(task *t, collection *c, const import_request *asked) {
    double started = clock_seconds();
    importer im = {.asked = asked, .collection_name = c ? collection_name(c) : NULL};
    if (asked->source.size == 0) {
        return fail(t, STATUS_INVALID,
                    "the body is empty: send the file, as with --data-binary @FILE");
    }
    TRY(c ? collection_snapshot(t, c, &im.snapshot) : STATUS_OK);
    TRY(c ? plan_vectors(t, &im) : plan_from_file(t, &im));
    TRY(buffer_create(t, &im.preview.out));
    json_begin_array(&im.preview);
    TRY(asked->format->open(t, &im.plan, &im.reader, &im.most_rows));
    TRY(c ? import_begin(t, c, asked->mode, &im.running) : STATUS_OK);
    TRY(start_counting(t, &im));
    TRY(add_all_slices(t, &im));
    TRY(report(t, &im));
    if (!asked->is_dry_run) {
        TRY(import_commit(t, im.running));
        log_write(LOG_INFO, "imported %zu rows into %s in %.2f s", im.rows, im.collection_name,
                  clock_seconds() - started);
    }
    return STATUS_OK;
}
