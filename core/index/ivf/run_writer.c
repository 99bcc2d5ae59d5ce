/* Makes runs, a list at a time: from rows that it encodes, or from other runs. */
#include "core/base/memory.h"
#include "core/index/ivf/run_format.h"
#include "core/segment/ordinals.h"

enum { BATCH_BYTES = 16 << 20, ROW_OVERHEAD = 20, STEP_RANKS = 1024 };

typedef struct {
    const index_model *model;
    size_t code_bytes;
    section_writer *file;
    uint32_t groups; /* written so far */
    size_t filled;   /* places in the next */
    uint32_t ranks[GROUP_ROWS];
    uint8_t *codes;
} run_writer;

static void destroy_file(void *file) {
    section_writer_destroy(file);
}

static status start(task *t, const index_model *model, const vector_field *field, run_writer *w) {
    *w = (run_writer){model, .code_bytes = code_bytes(model->shape)};
    TRY(TASK_NEW(t, w->codes, GROUP_ROWS * w->code_bytes));
    TRY(section_writer_create(t, snapshot_home(field->snapshot).folder, RUN_SECTIONS, &w->file));
    TRY(task_defer(t, destroy_file, w->file));
    return section_write(t, w->file, RUN_STARTS, &w->groups, sizeof w->groups);
}

static status write_group(task *t, run_writer *w) {
    memset(w->ranks + w->filled, 0xff, (GROUP_ROWS - w->filled) * sizeof *w->ranks);
    w->filled = 0;
    w->groups++;
    TRY(section_write(t, w->file, RUN_CODES, w->codes, GROUP_ROWS * w->code_bytes));
    return section_write(t, w->file, RUN_RANKS, w->ranks, sizeof w->ranks);
}

/* The code's bytes are `stride` apart. */
static status add_row(task *t, run_writer *w, uint32_t rank, const uint8_t *code, size_t stride) {
    uint8_t *place = w->codes + w->filled;
    for (size_t at = 0, bytes = w->code_bytes; at < bytes; at++) {
        place[at * GROUP_ROWS] = code[at * stride];
    }
    w->ranks[w->filled++] = rank;
    return w->filled == GROUP_ROWS ? write_group(t, w) : STATUS_OK;
}

static status end_list(task *t, run_writer *w) {
    TRY(w->filled > 0 ? write_group(t, w) : STATUS_OK);
    return section_write(t, w->file, RUN_STARTS, &w->groups, sizeof w->groups);
}

static status finish(task *t, run_writer *w, uint64_t first, uint64_t end, list_run **out) {
    mapped_file *file = NULL;
    char *path = NULL;
    TRY(section_write(t, w->file, RUN_HEADER, &(run_header){RUN_LAYOUT, first, end},
                      sizeof(run_header)));
    TRY(section_writer_finish_unless_small(t, w->file, &file, &path));
    return run_of_file(t, w->model, file, path, out);
}

/* A counting sort, which keeps each list in the order of its rows. */
static status write_encoded(task *t, run_writer *w, const encoded_rows *rows) {
    size_t lists = w->model->facts.lists;
    uint32_t *ends = NULL;
    uint32_t *order = NULL;
    TRY(TASK_NEW(t, ends, lists + 1));
    TRY(TASK_RESERVE(t, order, rows->count));
    for (size_t rank = 0; rank < rows->count; rank++) {
        ends[rows->lists[rank] + 1]++;
    }
    for (size_t list = 0; list < lists; list++) {
        ends[list + 1] += ends[list];
    }
    for (uint32_t rank = 0; rank < rows->count; rank++) {
        order[ends[rows->lists[rank]]++] = rank;
    }
    for (size_t list = 0, at = 0; list < lists; list++) {
        for (; at < ends[list]; at++) {
            TRY(add_row(t, w, order[at], rows->codes + order[at] * w->code_bytes, 1));
        }
        TRY(end_list(t, w));
    }
    return STATUS_OK;
}

static status encode(task *t, const encoder *e, const vector_field *field, uint64_t first,
                     progress stage, list_run **out) {
    run_writer w;
    TRY(start(t, e->model, field, &w));
    uint64_t end = ordinals_end(field);
    size_t most = min_size(end - first, BATCH_BYTES / (w.code_bytes + ROW_OVERHEAD));
    uint32_t *rows = NULL;
    uint64_t *ordinals = NULL;
    encoded_rows batch = {0};
    TRY(TASK_RESERVE(t, rows, most));
    TRY(TASK_RESERVE(t, ordinals, most));
    TRY(TASK_RESERVE(t, batch.lists, most));
    TRY(TASK_RESERVE(t, batch.codes, most * w.code_bytes));
    uint64_t next = first;
    batch.rows = rows;
    batch.count = ordinals_list(field, &next, end, most, rows, ordinals);
    stage.to =
        stage.from + (stage.to - stage.from) * (double)(next - first) / (double)(end - first);
    TRY(encode_rows(t, e, field->view, &batch, stage));
    TRY(snapshot_check(t, field->snapshot));
    TRY(write_encoded(t, &w, &batch));
    TRY(section_write(t, w.file, RUN_ORDINALS, ordinals, batch.count * sizeof *ordinals));
    return finish(t, &w, first, next, out);
}

status run_encode(task *t, const encoder *e, const vector_field *field, uint64_t first_ordinal,
                  progress stage, list_run **out) {
    task_mark mark = task_take_mark(t);
    status result = encode(t, e, field, first_ordinal, stage, out);
    task_rewind(t, mark);
    return result;
}

/* Writes the ordinals that stay, and gives each of the run's ranks its new one, or LIST_NO_ROW. */
static status keep_ordinals(task *t, run_writer *w, const list_run *run, const vector_field *field,
                            uint32_t *kept, uint32_t **new_ranks) {
    TRY(TASK_RESERVE(t, *new_ranks, run->count));
    TRY(run_rows_by_rank(t, run, field, *new_ranks));
    for (size_t first = 0; first < run->count; first += STEP_RANKS) {
        uint64_t ordinals[STEP_RANKS];
        size_t count = 0;
        for (size_t rank = first; rank < min_size(first + STEP_RANKS, run->count); rank++) {
            if ((*new_ranks)[rank] != LIST_NO_ROW) {
                (*new_ranks)[rank] = (*kept)++;
                ordinals[count++] = run->ordinals[rank];
            }
        }
        TRY(section_write(t, w->file, RUN_ORDINALS, ordinals, count * sizeof *ordinals));
    }
    return STATUS_OK;
}

static status copy_list(task *t, run_writer *w, const list_run *run, const uint32_t *new_ranks,
                        size_t list) {
    const uint8_t *codes = run->codes.data;
    for (size_t at = (size_t)run->starts[list] * GROUP_ROWS;
         at < (size_t)run->starts[list + 1] * GROUP_ROWS; at++) {
        uint32_t rank = run->ranks[at];
        if (rank < run->count && new_ranks[rank] != LIST_NO_ROW) {
            const uint8_t *group = codes + at / GROUP_ROWS * GROUP_ROWS * w->code_bytes;
            TRY(add_row(t, w, new_ranks[rank], group + at % GROUP_ROWS, GROUP_ROWS));
        }
    }
    return STATUS_OK;
}

static status merge(task *t, const index_model *model, const vector_field *field,
                    list_run *const *runs, size_t count, list_run **out) {
    run_writer w;
    uint32_t **new_ranks = NULL;
    uint32_t kept = 0;
    TRY(start(t, model, field, &w));
    TRY(TASK_RESERVE(t, new_ranks, count));
    for (size_t i = 0; i < count; i++) {
        TRY(keep_ordinals(t, &w, runs[i], field, &kept, &new_ranks[i]));
    }
    for (size_t list = 0; list < model->facts.lists; list++) {
        TRY(list % 64 == 0 ? task_check(t) : STATUS_OK);
        for (size_t i = 0; i < count; i++) {
            TRY(copy_list(t, &w, runs[i], new_ranks[i], list));
        }
        TRY(end_list(t, &w));
    }
    for (size_t i = 0; i < count; i++) {
        TRY(mapped_file_check_afresh(t, runs[i]->part.file));
    }
    return finish(t, &w, runs[0]->first_ordinal, runs[count - 1]->end_ordinal, out);
}

status run_merge(task *t, const index_model *model, const vector_field *field,
                 list_run *const *runs, size_t count, list_run **out) {
    task_mark mark = task_take_mark(t);
    status result = merge(t, model, field, runs, count, out);
    task_rewind(t, mark);
    return result;
}
