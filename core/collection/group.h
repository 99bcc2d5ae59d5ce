/* What becomes of a group of jobs. Each function needs the writer lock. */
#pragma once

#include "core/collection/writer.h"

/* Sets each job's result. A failure of the whole has changed nothing. */
status group_commit(task *t, writer *w, write_job *jobs);

/* Sets each job's result as if it had been committed, and changes nothing. `writes` is what the
 * jobs would do, for a cluster's log; empty if that is nothing. */
status group_rehearse(task *t, writer *w, write_job *jobs, span *writes);

/* Commits all of the jobs or none, along with the head. */
status group_commit_at(task *t, writer *w, write_job *jobs, log_head head);
