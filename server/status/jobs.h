/* Long requests that are running, and how far each has come, for /stats. Any thread may call. */
#pragma once

#include "core/json/document.h"

typedef struct job_list job_list;

/* The list lives in the task. */
status job_list_create(task *t, job_list **out);

/* Lists a job until the task finishes. The caller counts its work in **done, up to `total`. */
status job_list_add(task *t, job_list *jobs, const char *type, const char *collection, size_t total,
                    _Atomic size_t **done);

/* The newest first. */
void job_list_put(job_list *jobs, document *d, cJSON *array);
