/* Group commit: stage in memory, make the snapshot, commit to disk, publish.
 * Whatever can fail comes before the commit, and is undone by a rollback. */
#include "core/collection/group.h"

#include "core/collection/compaction.h"
#include "core/collection/logged_writes.h"
#include "core/segment/apply.h"
#include "core/segment/placement.h"

typedef struct logged_record {
    struct logged_record *next;
    packed_record record;
    shared **place; /* of a part, which holds the new object until the record is undone */
    shared *other;  /* the object that the place does not hold; it goes with the job's task */
} logged_record;

typedef struct {
    contents *contents;
    write_job *jobs;
    uint64_t version, sequence;
    size_t bytes;
    bool has_changes;
    generation_mark before;
} group;

static void add_record(write_job *job, logged_record *logged) {
    *(job->last_record ? &job->last_record->next : &job->first_record) = logged;
    job->last_record = logged;
}

status writer_apply(task *t, write_job *job, record r) {
    const contents *c = job->writer->contents;
    logged_record *logged = NULL;
    r.version = job->version;
    record kept = r;
    TRY(record_for_shard(t, c->layout, &kept));
    TRY(apply_record(t, c->generation, &kept));
    TRY(TASK_NEW(t, logged, 1));
    TRY(job->is_proposed ? record_pack(t, c->layout->whole, &r, &logged->record)
                         : record_pack(t, c->layout, &kept, &logged->record));
    add_record(job, logged);
    return STATUS_OK;
}

static void release_other(void *logged) {
    shared_release(((logged_record *)logged)->other);
}

static void swap_part(logged_record *logged) {
    shared *held = *logged->place;
    *logged->place = logged->other;
    logged->other = held;
}

status writer_replace_part(task *t, write_job *job, size_t part, span bytes, shared *loaded) {
    contents *c = job->writer->contents;
    logged_record *logged = task_allocate(t, 1, sizeof *logged);
    if (!logged) {
        shared_release(loaded);
        return STATUS_NO_MEMORY;
    }
    *logged = (logged_record){.record = {.part = part, .part_bytes = bytes}, .other = loaded};
    TRY(task_defer(t, release_other, logged));
    TRY(parts_place_of(t, &c->parts, c->layout, part, &logged->place));
    swap_part(logged);
    add_record(job, logged);
    return STATUS_OK;
}

/* The latest first. A job replaces one part at most, as its last step. */
static void undo_parts(const write_job *job) {
    if (job) {
        undo_parts(job->next);
        if (job->result == STATUS_OK && job->last_record && job->last_record->place) {
            swap_part(job->last_record);
        }
    }
}

/* The job's own thread is waiting, so its task is ours to use. */
static status stage_job(group *g, write_job *job) {
    task *t = job->task;
    generation *tail = g->contents->generation;
    generation_mark mark;
    TRY(task_check(t));
    TRY(generation_take_mark(t, tail, &mark));
    job->version = g->version + 1;
    status result = job->stage(t, job);
    if (result != STATUS_OK) {
        generation_roll_back(tail, &mark);
        return result;
    }
    g->has_changes |= job->first_record != NULL;
    g->version += job->first_record && !job->first_record->place;
    job->version = g->version;
    return STATUS_OK;
}

static status write_records(task *t, database *db, void *context) {
    group *g = context;
    for (write_job *job = g->jobs; job; job = job->next) {
        const logged_record *logged = job->result == STATUS_OK ? job->first_record : NULL;
        for (; logged; logged = logged->next) {
            const packed_record *r = &logged->record;
            TRY(collection_file_append(t, db, &g->sequence, r));
            g->bytes += r->changes.size + r->payloads.size + r->cells.size + r->part_bytes.size;
        }
    }
    return contents_store_head(t, g->contents);
}

static status stage_group(task *t, writer *w, write_job *jobs, group *g) {
    contents *c = w->contents;
    *g = (group){c, jobs, c->version, .sequence = c->sequence};
    TRY(generation_take_mark(t, c->generation, &g->before));
    for (write_job *job = jobs; job; job = job->next) {
        job->first_record = job->last_record = NULL;
        job->before = task_take_mark(job->task);
        job->result = stage_job(g, job);
    }
    return STATUS_OK;
}

static void undo_group(const group *g) {
    generation_roll_back(g->contents->generation, &g->before);
    undo_parts(g->jobs);
}

static status store_group(task *t, writer *w, group *g, snapshot **next) {
    /* Staging has read the segments. */
    TRY(writer_check(t, w));
    if (!g->has_changes) {
        return STATUS_OK;
    }
    TRY(contents_snapshot(t, g->contents, next));
    return database_transact(t, g->contents->db, write_records, g);
}

/* The jobs share the task. */
static status check_jobs(const write_job *jobs) {
    for (const write_job *job = jobs; job; job = job->next) {
        TRY(job->result);
    }
    return STATUS_OK;
}

static status commit(task *t, writer *w, write_job *jobs, const log_head *head) {
    TRY(writer_check(t, w));
    /* The background is behind, so this write waits for a seal. It goes on even if that fails. */
    if (seal_urgency(w->contents->generation) >= 2) {
        (void)writer_seal(t, w);
    }
    contents *c = w->contents;
    group g;
    snapshot *next = NULL;
    TRY(stage_group(t, w, jobs, &g));
    status result = head ? check_jobs(jobs) : STATUS_OK;
    if (result == STATUS_OK) {
        c->parts.head = head ? *head : c->parts.head;
        g.has_changes |= head != NULL;
        result = store_group(t, w, &g, &next);
    }
    if (result != STATUS_OK) {
        c->parts.head = snapshot_head(w->current);
        snapshot_release(next);
        undo_group(&g);
        return result;
    }
    c->version = g.version;
    c->sequence = g.sequence;
    c->written_bytes += g.bytes;
    if (next) {
        writer_publish(w, next);
    }
    return STATUS_OK;
}

status group_commit(task *t, writer *w, write_job *jobs) {
    return commit(t, w, jobs, NULL);
}

status group_commit_at(task *t, writer *w, write_job *jobs, log_head head) {
    return commit(t, w, jobs, &head);
}

status group_rehearse(task *t, writer *w, write_job *jobs, span *writes) {
    group g;
    buffer *out = NULL;
    TRY(buffer_create(t, &out));
    TRY(stage_group(t, w, jobs, &g));
    undo_group(&g);
    for (write_job *job = jobs; job; job = job->next) {
        const logged_record *logged = job->result == STATUS_OK ? job->first_record : NULL;
        for (; logged; logged = logged->next) {
            logged_writes_put(out, &logged->record, logged->next == NULL);
        }
        task_rewind(job->task, job->before);
    }
    *writes = buffer_span(out);
    TRY(writer_check(t, w));
    return buffer_status(t, out);
}
