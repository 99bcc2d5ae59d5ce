#include "core/index/ivf/following.h"

#include "core/base/log.h"
#include "core/base/wait.h"
#include "core/segment/ordinals.h"

/* A query encodes this much itself rather than scan exactly, so that its answer does not depend on
 * how far the background has come. It waits up to a second for another's encoding. */
static const double MOST_SECONDS_FOR_A_QUERY = 0.25;
static const double MOST_WAITING_SECONDS = 1;

enum {
    RUN_RATIO = 4, /* each run is over so many times those after it */
    MOST_ROWS_MERGED_BY_A_QUERY = 1 << 16,
    WASTE_SHARE = 8 /* with so many rows for each that is gone, all runs are written anew */
};

static status hold(task *t, ivf_index *index, inverted_lists *const *which, inverted_lists **out) {
    pthread_mutex_lock(&index->lock);
    *out = lists_retain(*which);
    pthread_mutex_unlock(&index->lock);
    return task_defer(t, lists_release, *out);
}

/* With the encoding lock. */
static void publish(ivf_index *index, inverted_lists *lists) {
    size_t heap_bytes = 0;
    size_t file_bytes = 0;
    for (size_t i = 0; i < lists->count; i++) {
        const mapped_file *file = lists->runs[i]->part.file;
        heap_bytes +=
            (lists->rows[i] ? lists->rows[i]->block.bytes : 0) + (file->mapping ? 0 : file->size);
        file_bytes += file->size;
    }
    pthread_mutex_lock(&index->lock);
    inverted_lists *before = index->lists;
    inverted_lists *renumbered = index->renumbered;
    index->lists = lists_retain(lists);
    index->renumbered = NULL;
    pthread_mutex_unlock(&index->lock);
    index->list_bytes = heap_bytes;
    index->base.file_bytes = file_bytes;
    lists_release(before);
    lists_release(renumbered);
}

static status copy_lists(task *t, const ivf_index *index, inverted_lists **out) {
    TRY(lists_copy(t, index->lists, out));
    return task_defer(t, lists_release, *out);
}

/* From each ordinal, the longest run that is sound. */
static status read_files(task *t, const ivf_index *index, const vector_field *field,
                         inverted_lists *lists) {
    index_file *files = NULL;
    size_t count = 0;
    TRY(index_files_list(t, field, &files, &count));
    for (size_t left = count; left-- > 0;) {
        index_file name = files[left];
        list_run *run = NULL;
        if (name.model != index->model_checksum || name.first_ordinal != lists_end(lists) ||
            name.end_ordinal <= name.first_ordinal || name.end_ordinal > ordinals_end(field)) {
            continue;
        }
        status opened = run_open(t, &index->model, field, name, &run);
        if (opened == STATUS_DAMAGED) {
            log_write(LOG_WARNING, "%s: an index's rows are encoded again: %s",
                      snapshot_home(field->snapshot).directory, t->message);
            continue;
        }
        TRY(opened);
        TRY(lists_replace(t, lists, lists->count, lists->count, run));
        left = count;
    }
    return STATUS_OK;
}

/* With the encoding lock: the lists that there are, without damaged runs. */
static status take_stock(task *t, ivf_index *index, const vector_field *field) {
    inverted_lists *lists = NULL;
    if (index->lists && !lists_damage(index->lists)) {
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(t);
    TRY(copy_lists(t, index, &lists));
    TRY(index->has_read_files ? lists_replace(t, lists, lists_sound_runs(lists), lists->count, NULL)
                              : read_files(t, index, field, lists));
    index->has_read_files = true;
    publish(index, lists);
    task_rewind(t, mark);
    return STATUS_OK;
}

static bool is_outdated(const inverted_lists *lists, const vector_field *field) {
    return lists && lists->generation > snapshot_generation(field->snapshot);
}

static bool covers(const inverted_lists *lists, const vector_field *field, uint64_t ordinal) {
    return lists && lists->has_rows && lists->generation == snapshot_generation(field->snapshot) &&
           lists_end(lists) >= ordinal && !lists_damage(lists);
}

/* The first of the last runs that should become one. */
static size_t first_to_merge(const inverted_lists *lists, size_t least, size_t most_rows) {
    size_t first = lists->count - min_size(lists->count, 1);
    size_t later = lists->count ? lists->runs[first]->count : 0;
    for (size_t at = first; at-- > least && later + lists->runs[at]->count <= most_rows;) {
        first = lists->runs[at]->count <= RUN_RATIO * later ? at : first;
        later += lists->runs[at]->count;
    }
    return first;
}

static status add_next_run(task *t, ivf_index *index, const vector_field *field, progress stage) {
    inverted_lists *lists = NULL;
    list_run *run = NULL;
    TRY(copy_lists(t, index, &lists));
    TRY(run_encode(t, &index->encoder, field, lists_end(lists), stage, &run));
    TRY(lists_replace(t, lists, lists->count, lists->count, run));
    size_t first = first_to_merge(lists, index->merging_runs, MOST_ROWS_MERGED_BY_A_QUERY);
    if (first + 1 < lists->count) {
        TRY(run_merge(t, &index->model, field, lists->runs + first, lists->count - first, &run));
        TRY(lists_replace(t, lists, first, lists->count, run));
    }
    lists->generation = snapshot_generation(field->snapshot);
    publish(index, lists);
    return STATUS_OK;
}

/* With the encoding lock. Each run is published as it is done, so a failure keeps those. */
static status encode_backlog(task *t, ivf_index *index, const vector_field *field, progress stage) {
    uint64_t first = lists_end(index->lists);
    uint64_t end = ordinals_end(field);
    task_mark mark = task_take_mark(t);
    for (uint64_t next = first; next < end; next = lists_end(index->lists)) {
        progress rest = stage;
        rest.from += (stage.to - stage.from) * (double)(next - first) / (double)(end - first);
        TRY(add_next_run(t, index, field, rest));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

/* With the encoding lock. */
static status find_rows(task *t, ivf_index *index, const vector_field *field) {
    inverted_lists *lists = NULL;
    block *blocks = NULL;
    /* Runs with rows that are newer than the field's are left to a query that has those. */
    if (covers(index->lists, field, 0) || lists_end(index->lists) > ordinals_end(field)) {
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(t);
    TRY(copy_lists(t, index, &lists));
    TRY(lists_find_rows(t, lists, &index->model, field));
    TRY(TASK_RESERVE(t, blocks, ivf_block_count(lists)));
    publish(index, lists);
    ivf_blocks(index, lists, field->view->table_id, blocks);
    compute_warm(t, blocks, ivf_block_count(lists));
    task_rewind(t, mark);
    return STATUS_OK;
}

static status catch_up_briefly(task *t, ivf_index *index, const vector_field *field,
                               uint64_t wanted_ordinal) {
    TRY(take_stock(t, index, field));
    if (is_outdated(index->lists, field)) {
        return STATUS_OK;
    }
    uint64_t backlog = ordinals_end(field) - min_size(lists_end(index->lists), ordinals_end(field));
    double seconds =
        (double)min_size(backlog, field->view->rows) * encoder_seconds_a_row(&index->encoder);
    if (lists_end(index->lists) < wanted_ordinal && seconds <= MOST_SECONDS_FOR_A_QUERY) {
        TRY(encode_backlog(t, index, field, (progress){0}));
    }
    return find_rows(t, index, field);
}

static bool try_to_lock(const task *t, ivf_index *index, double seconds) {
    double until = clock_seconds() + seconds;
    struct timespec end = wall_time_at(t->deadline > 0 ? fmin(until, t->deadline) : until);
    return pthread_mutex_timedlock(&index->encoding, &end) == 0;
}

/* With the renumbering lock. While another thread encodes, the rows that it has done stay in use.
 */
static status renumber(task *t, ivf_index *index, const vector_field *field, inverted_lists **out) {
    inverted_lists *lists = NULL;
    TRY(hold(t, index, &index->renumbered, out));
    TRY(hold(t, index, &index->lists, &lists));
    if (covers(*out, field, 0) || !lists || is_outdated(lists, field) ||
        lists_end(lists) > ordinals_end(field)) {
        return STATUS_OK;
    }
    TRY(lists_copy(t, lists, out));
    TRY(task_defer(t, lists_release, *out));
    TRY(lists_find_rows(t, *out, &index->model, field));
    pthread_mutex_lock(&index->lock);
    inverted_lists *before = index->renumbered;
    index->renumbered = lists_retain(*out);
    pthread_mutex_unlock(&index->lock);
    lists_release(before);
    return STATUS_OK;
}

static status find_lists(task *t, ivf_index *index, const vector_field *field,
                         uint64_t wanted_ordinal, inverted_lists **out) {
    TRY(hold(t, index, &index->lists, out));
    if (covers(*out, field, wanted_ordinal)) {
        return STATUS_OK;
    }
    bool can_renumber = *out && lists_end(*out) >= wanted_ordinal;
    if (!index->is_busy && try_to_lock(t, index, can_renumber ? 0 : MOST_WAITING_SECONDS)) {
        status result = catch_up_briefly(t, index, field, wanted_ordinal);
        pthread_mutex_unlock(&index->encoding);
        TRY(result);
        TRY(hold(t, index, &index->lists, out));
    }
    if (covers(*out, field, 0)) {
        return STATUS_OK;
    }
    pthread_mutex_lock(&index->renumbering);
    status result = renumber(t, index, field, out);
    pthread_mutex_unlock(&index->renumbering);
    return result;
}

status ivf_cover(task *t, index_cover *cover, uint64_t wanted_ordinal) {
    inverted_lists *lists = NULL;
    status result = find_lists(t, (ivf_index *)cover->index, cover->field, wanted_ordinal, &lists);
    if (result != STATUS_OK || !covers(lists, cover->field, 0)) {
        return index_is_about_files(result) ? STATUS_OK : result;
    }
    cover->contents = lists;
    cover->end_ordinal = lists_end(lists);
    return task_watch(t, lists_damage, lists);
}

/* With the encoding lock. Chooses runs for the background to merge, and keeps queries off them. */
static status catch_up_wholly(task *t, ivf_index *index, const vector_field *field, progress stage,
                              inverted_lists **held, size_t *first) {
    TRY(take_stock(t, index, field));
    if (is_outdated(index->lists, field)) {
        return STATUS_OK;
    }
    uint64_t backlog = ordinals_end(field) - min_size(lists_end(index->lists), ordinals_end(field));
    index->is_busy =
        (double)backlog * encoder_seconds_a_row(&index->encoder) > MOST_WAITING_SECONDS;
    status encoded = encode_backlog(t, index, field, stage);
    index->is_busy = false;
    TRY(encoded);
    const inverted_lists *lists = index->lists;
    size_t rows = 0;
    for (size_t i = 0; i < lists->count; i++) {
        rows += lists->runs[i]->count;
    }
    /* A query may have encoded rows that are newer than the field's. */
    bool knows_all = lists_end(lists) == ordinals_end(field);
    bool is_wasteful = rows > ordinals_count(field) + ordinals_count(field) / WASTE_SHARE;
    *first = is_wasteful ? 0 : first_to_merge(lists, 0, SIZE_MAX);
    if (knows_all && (is_wasteful || *first + 1 < lists->count)) {
        TRY(hold(t, index, &index->lists, held));
        index->merging_runs = lists->count;
    }
    return STATUS_OK;
}

/* With the encoding lock. Takes the run. Its sources are gone if one of them was damaged. */
static status put_merged(task *t, ivf_index *index, const vector_field *field,
                         const inverted_lists *sources, size_t first, list_run *run) {
    inverted_lists *lists = NULL;
    size_t end = sources->count;
    bool are_there =
        index->lists->count >= end && index->lists->runs[end - 1] == sources->runs[end - 1];
    status result = are_there ? copy_lists(t, index, &lists) : STATUS_OK;
    if (!are_there || result != STATUS_OK) {
        run_release(run);
        return result;
    }
    TRY(lists_replace(t, lists, first, end, run));
    lists->generation = max_size(lists->generation, snapshot_generation(field->snapshot));
    publish(index, lists);
    return STATUS_OK;
}

static status catch_up(task *t, ivf_index *index, const vector_field *field, progress stage) {
    inverted_lists *sources = NULL;
    list_run *merged = NULL;
    size_t first = 0;
    pthread_mutex_lock(&index->encoding);
    status result = catch_up_wholly(t, index, field, stage, &sources, &first);
    if (result == STATUS_OK && sources) {
        pthread_mutex_unlock(&index->encoding);
        result = run_merge(t, &index->model, field, sources->runs + first, sources->count - first,
                           &merged);
        pthread_mutex_lock(&index->encoding);
        index->merging_runs = 0;
        if (result == STATUS_OK) {
            result = put_merged(t, index, field, sources, first, merged);
        }
    }
    if (result == STATUS_OK && !is_outdated(index->lists, field)) {
        result = find_rows(t, index, field);
    }
    pthread_mutex_unlock(&index->encoding);
    return result;
}

status ivf_catch_up(task *t, ivf_index *index, const vector_field *field, progress stage) {
    task_mark mark = task_take_mark(t);
    status result = catch_up(t, index, field, stage);
    task_rewind(t, mark);
    return result;
}

status ivf_extend(task *t, vector_index *base, const vector_field *field) {
    return ivf_catch_up(t, (ivf_index *)base, field, (progress){0});
}

static status save_runs(task *t, const ivf_index *index, const vector_field *field,
                        index_file **names, size_t *count) {
    const inverted_lists *lists = index->lists;
    TRY(lists ? TASK_RESERVE(t, *names, lists->count) : STATUS_OK);
    for (*count = 0; lists && *count < lists->count; ++*count) {
        list_run *run = lists->runs[*count];
        (*names)[*count] =
            (index_file){index->model_checksum, run->first_ordinal, run->end_ordinal};
        TRY(index_part_save(t, &run->part, field, (*names)[*count]));
    }
    return STATUS_OK;
}

status ivf_save(task *t, vector_index *base, const vector_field *field, index_file **names,
                size_t *count) {
    ivf_index *index = (ivf_index *)base;
    if (index->is_busy || !try_to_lock(t, index, 2 * MOST_SECONDS_FOR_A_QUERY)) {
        return fail(t, STATUS_BUSY, "the index is being extended");
    }
    status result = save_runs(t, index, field, names, count);
    pthread_mutex_unlock(&index->encoding);
    return result;
}
