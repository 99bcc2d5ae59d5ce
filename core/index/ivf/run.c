/* Opening a run, and finding its rows. run_writer.c makes them. */
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/index/ivf/run_format.h"
#include "core/segment/ordinals.h"

enum { STEP_ROWS = 1024, STEP_PLACES = 1 << 16 };

static bool read_sections(const index_model *model, list_run *run) {
    size_t lists = model->facts.lists;
    span header = mapped_section(run->part.file, RUN_HEADER);
    span starts = mapped_section(run->part.file, RUN_STARTS);
    span ordinals = mapped_section(run->part.file, RUN_ORDINALS);
    span ranks = mapped_section(run->part.file, RUN_RANKS);
    span codes = mapped_section(run->part.file, RUN_CODES);
    run_header stored;
    if (header.size != sizeof stored || starts.size != (lists + 1) * sizeof *run->starts) {
        return false;
    }
    memcpy(&stored, header.data, sizeof stored);
    memcpy(run->starts, starts.data, starts.size);
    run->first_ordinal = stored.first_ordinal;
    run->end_ordinal = stored.end_ordinal;
    run->count = ordinals.size / sizeof *run->ordinals;
    run->ordinals = (const uint64_t *)ordinals.data;
    run->ranks = (const uint32_t *)ranks.data;
    run->codes = (block){.id = compute_new_id(), .data = codes.data, .bytes = codes.size};
    bool is_sound = stored.layout == RUN_LAYOUT &&
                    ranks.size == run_places(model, run) * sizeof *run->ranks &&
                    codes.size == run_places(model, run) * code_bytes(model->shape);
    for (size_t list = 0; list < lists; list++) {
        is_sound &= run->starts[list] <= run->starts[list + 1];
    }
    return is_sound;
}

status run_of_file(task *t, const index_model *model, mapped_file *file, char *draft_path,
                   list_run **out) {
    list_run *run =
        memory_allocate(1, sizeof *run + (model->facts.lists + 1) * sizeof *run->starts);
    if (!run) {
        index_part_close(&(index_part){file, draft_path, false});
        return fail_memory(t);
    }
    *run = (list_run){1, t->runtime->compute, .part = {file, draft_path, false}};
    status result = mapped_file_check(t, file, (span){file->data, file->content_bytes});
    if (result == STATUS_OK && !read_sections(model, run)) {
        result = fail(t, STATUS_DAMAGED, "an index's file is damaged: its sections are malformed");
    }
    if (result != STATUS_OK) {
        run_release(run);
        return result;
    }
    *out = run;
    return STATUS_OK;
}

status run_open(task *t, const index_model *model, const vector_field *field, index_file name,
                list_run **out) {
    const char *path = NULL;
    mapped_file *file = NULL;
    list_run *run = NULL;
    TRY(index_file_path(t, field, name, &path));
    TRY(mapped_file_open(t, path, 0, &file));
    TRY(run_of_file(t, model, file, NULL, &run));
    if (run->first_ordinal != name.first_ordinal || run->end_ordinal != name.end_ordinal) {
        run_release(run);
        return fail(t, STATUS_DAMAGED,
                    "an index's file is damaged: it is not the one its name says");
    }
    run->part.is_saved = true;
    *out = run;
    return STATUS_OK;
}

list_run *run_retain(list_run *run) {
    run->references++;
    return run;
}

void run_release(list_run *run) {
    if (run && --run->references == 0) {
        compute_forget_block(run->compute, run->codes.id);
        index_part_close(&run->part);
        memory_free(run);
    }
}

status run_rows_by_rank(task *t, const list_run *run, const vector_field *field, uint32_t *rows) {
    uint32_t stored_rows[STEP_ROWS];
    uint64_t ordinals[STEP_ROWS];
    size_t rank = 0;
    for (uint64_t next = run->first_ordinal; next < run->end_ordinal;) {
        TRY(task_check(t));
        size_t count =
            ordinals_list(field, &next, run->end_ordinal, STEP_ROWS, stored_rows, ordinals);
        for (size_t i = 0; i < count; i++) {
            while (rank < run->count && run->ordinals[rank] < ordinals[i]) {
                rows[rank++] = LIST_NO_ROW;
            }
            if (rank == run->count || run->ordinals[rank] != ordinals[i]) {
                mapped_file_report(run->part.file, "it lacks some of the rows");
                return fail(t, STATUS_DAMAGED, "an index's file lacks some of the rows");
            }
            rows[rank++] = stored_rows[i];
        }
        next = count == 0 ? run->end_ordinal : next;
    }
    memset(rows + rank, 0xff, (run->count - rank) * sizeof *rows);
    return STATUS_OK;
}

typedef struct {
    const list_run *run;
    const uint32_t *by_rank;
    uint32_t *rows;
    size_t places;
} placing;

static void place_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const placing *p = context;
    for (size_t at = index * STEP_PLACES; at < min_size((index + 1) * STEP_PLACES, p->places);
         at++) {
        uint32_t rank = p->run->ranks[at];
        p->rows[at] = rank < p->run->count ? p->by_rank[rank] : LIST_NO_ROW;
    }
}

status run_find_rows(task *t, const index_model *model, const list_run *run,
                     const vector_field *field, uint32_t **out) {
    uint32_t *by_rank = NULL;
    task_mark mark = task_take_mark(t);
    TRY(TASK_RESERVE(t, by_rank, run->count));
    TRY(run_rows_by_rank(t, run, field, by_rank));
    placing p = {run, by_rank, .places = run_places(model, run)};
    *out = p.rows = memory_allocate(p.places, sizeof *p.rows);
    TRY(p.rows ? STATUS_OK : fail_memory(t));
    parallel_for(t, divide_up(p.places, STEP_PLACES), place_step, &p);
    task_rewind(t, mark);
    return STATUS_OK;
}
