/* The sections of a run's file, and what reading and writing them share. */
#pragma once

#include "core/index/ivf/run.h"

enum { RUN_HEADER, RUN_STARTS, RUN_ORDINALS, RUN_RANKS, RUN_CODES, RUN_SECTIONS };

/* A file of another layout is encoded again. */
enum { RUN_LAYOUT = 1 };

typedef struct {
    uint64_t layout, first_ordinal, end_ordinal;
} run_header;

/* Takes the file and the path, even on failure. */
status run_of_file(task *t, const index_model *model, mapped_file *file, char *draft_path,
                   list_run **out);
/* The field's row for each of the run's ordinals, or LIST_NO_ROW. */
status run_rows_by_rank(task *t, const list_run *run, const vector_field *field, uint32_t *rows);
