/* Applying a group of writes from a cluster's log. */
#include "core/collection/replica.h"

#include "core/collection/collection_state.h"
#include "core/collection/group.h"
#include "core/collection/logged_writes.h"

typedef struct {
    write_job job;
    collection *collection;
    wire_reader records; /* from the job's first */
} logged_job;

static status load_part(task *t, collection *c, const packed_record *r, shared **out) {
    contents *own = c->writer.contents;
    shared **place = NULL;
    pthread_mutex_lock(&c->writer.mutex);
    bool is_offered = c->offered_index && span_equals(c->offered_bytes, r->part_bytes);
    *out = is_offered ? shared_retain(c->offered_index) : NULL;
    pthread_mutex_unlock(&c->writer.mutex);
    if (is_offered) {
        return STATUS_OK;
    }
    status result = parts_place_of(t, &own->parts, own->layout, r->part, &place);
    if (result == STATUS_OK) {
        result = part_load(t, own->options->attachments, own->layout, r->part, r->part_bytes, out);
    }
    return result == STATUS_DAMAGED ? STATUS_INVALID : result;
}

static status stage_record(task *t, logged_job *logged, const packed_record *packed) {
    if (packed->part != 0) {
        shared *loaded = NULL;
        TRY(load_part(t, logged->collection, packed, &loaded));
        return writer_replace_part(t, &logged->job, packed->part, packed->part_bytes, loaded);
    }
    record r;
    TRY(logged_record_unpack(t, logged->collection->layout->whole, packed, &r));
    return writer_apply(t, &logged->job, r);
}

static status stage_logged(task *t, write_job *job) {
    logged_job *logged = job->context;
    for (bool is_last = false; !is_last;) {
        packed_record packed = logged_writes_take(&logged->records, &is_last);
        TRY(stage_record(t, logged, &packed));
    }
    return STATUS_OK;
}

/* A part comes last in its job. */
static status skip_job(task *t, wire_reader *in) {
    for (bool is_last = false; !is_last;) {
        packed_record packed = logged_writes_take(in, &is_last);
        TRY(packed.part != 0 && !is_last ? fail_malformed_message(t) : wire_status(t, in));
    }
    return STATUS_OK;
}

typedef struct {
    write_job *jobs;
    log_head head;
} logged_group;

static status commit_logged(task *t, writer *w, void *context) {
    const logged_group *g = context;
    return group_commit_at(t, w, g->jobs, g->head);
}

status collection_apply(task *t, collection *c, span writes, log_head head) {
    logged_group g = {.head = head};
    write_job **end = &g.jobs;
    for (wire_reader in = {.rest = writes}; wire_has_more(&in);) {
        logged_job *next = NULL;
        TRY(TASK_RESERVE(t, next, 1));
        *next = (logged_job){{stage_logged, next, .writer = &c->writer, .task = t}, c, in};
        TRY(skip_job(t, &in));
        *end = &next->job;
        end = &next->job.next;
    }
    TRY(writer_run(t, &c->writer, commit_logged, &g));
    collection_warm(t, c);
    collection_host_trim(c->host);
    return STATUS_OK;
}

void draft_close(collection *draft) {
    collection_pause(draft);
    collection_resume(draft, false);
}

status collection_hold(task *t, collection *c) {
    collection_retain(c);
    return task_defer(t, collection_release, c);
}

static status read_version(task *t, writer *w, void *out) {
    (void)t;
    *(uint64_t *)out = w->contents->version;
    return STATUS_OK;
}

status collection_version(task *t, collection *c, uint64_t *out) {
    return writer_run(t, &c->writer, read_version, out);
}

bool collection_awaits_upkeep(collection *c) {
    return upkeep_is_pending(&c->upkeep);
}
