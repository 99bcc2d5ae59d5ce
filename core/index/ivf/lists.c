#include "core/index/ivf/lists.h"

#include "core/base/memory.h"
#include "core/segment/ordinals.h"

static void release_rows(run_rows *rows) {
    if (rows && --rows->references == 0) {
        compute_forget_block(rows->compute, rows->block.id);
        memory_free((void *)rows->block.data);
        memory_free(rows);
    }
}

static bool reserve(inverted_lists *lists, size_t count) {
    list_run **runs = memory_resize(lists->runs, count, sizeof(list_run *));
    lists->runs = runs ? runs : lists->runs;
    run_rows **rows = memory_resize(lists->rows, count, sizeof(run_rows *));
    lists->rows = rows ? rows : lists->rows;
    return runs && rows;
}

status lists_copy(task *t, const inverted_lists *from, inverted_lists **out) {
    inverted_lists *lists = memory_allocate(1, sizeof *lists);
    if (!lists) {
        return fail_memory(t);
    }
    *lists = (inverted_lists){.references = 1, .generation = from ? from->generation : 0};
    if (!reserve(lists, from ? from->count : 0)) {
        lists_release(lists);
        return fail_memory(t);
    }
    for (; from && lists->count < from->count; lists->count++) {
        run_rows *rows = lists->rows[lists->count] = from->rows[lists->count];
        lists->runs[lists->count] = run_retain(from->runs[lists->count]);
        if (rows) {
            rows->references++;
        }
    }
    *out = lists;
    return STATUS_OK;
}

inverted_lists *lists_retain(inverted_lists *lists) {
    if (lists) {
        lists->references++;
    }
    return lists;
}

static void release_runs(const inverted_lists *lists, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        release_rows(lists->rows[i]);
        run_release(lists->runs[i]);
    }
}

void lists_release(void *lists) {
    inverted_lists *set = lists;
    if (set && --set->references == 0) {
        release_runs(set, 0, set->count);
        memory_free(set->runs);
        memory_free(set->rows);
        memory_free(set);
    }
}

status lists_replace(task *t, inverted_lists *lists, size_t first, size_t end, list_run *run) {
    if (run && first == end && !reserve(lists, lists->count + 1)) {
        run_release(run);
        return fail_memory(t);
    }
    release_runs(lists, first, end);
    size_t after = first + (run != NULL);
    memmove(lists->runs + after, lists->runs + end, (lists->count - end) * sizeof(list_run *));
    memmove(lists->rows + after, lists->rows + end, (lists->count - end) * sizeof(run_rows *));
    lists->count = lists->count - end + after;
    lists->has_rows = false;
    if (run) {
        lists->runs[first] = run;
        lists->rows[first] = NULL;
    }
    return STATUS_OK;
}

static status find_rows(task *t, const index_model *model, const list_run *run,
                        const vector_field *field, run_rows **held) {
    uint64_t numbering = ordinals_numbering(field, run->end_ordinal);
    if (*held && (*held)->numbering == numbering) {
        return STATUS_OK;
    }
    uint32_t *found = NULL;
    TRY(run_find_rows(t, model, run, field, &found));
    run_rows *rows = memory_allocate(1, sizeof *rows);
    if (!rows) {
        memory_free(found);
        return fail_memory(t);
    }
    *rows = (run_rows){
        1,
        t->runtime->compute,
        numbering,
        {.id = compute_new_id(), .data = found, .bytes = run_places(model, run) * sizeof *found}};
    release_rows(*held);
    *held = rows;
    return STATUS_OK;
}

status lists_find_rows(task *t, inverted_lists *lists, const index_model *model,
                       const vector_field *field) {
    for (size_t i = 0; i < lists->count; i++) {
        TRY(find_rows(t, model, lists->runs[i], field, &lists->rows[i]));
    }
    TRY(snapshot_check(t, field->snapshot));
    lists->generation = snapshot_generation(field->snapshot);
    lists->has_rows = true;
    return STATUS_OK;
}

size_t lists_sound_runs(const inverted_lists *lists) {
    size_t count = 0;
    while (count < lists->count && !mapped_file_damage(lists->runs[count]->part.file)) {
        count++;
    }
    return count;
}

const char *lists_damage(const void *lists) {
    const inverted_lists *set = lists;
    return lists_sound_runs(set) < set->count
               ? "an index's file could not be read; it will be made again"
               : NULL;
}
