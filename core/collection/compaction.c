#include "core/collection/compaction.h"

#include "core/base/bitmap.h"
#include "core/segment/rewrite.h"
#include "core/segment/segment_writer.h"

enum {
    /* The log is replayed at each start and each merge, and the tail is counted memory. */
    LEAST_TAIL_BYTES = 4 << 20,
    MOST_TAIL_BYTES = 32 << 20,
    TAIL_SHARE = 16,
    TAIL_SHARE_OF_MEMORY = 32,
    LEAST_WASTE = 1 << 20,
    /* Scans pass over dead rows, so this is also how much slower they can get. */
    WASTE_SHARE = 12,
    BEHIND_WASTE_SHARE = 9,
    /* A merge needs disk for its result, so segments are kept to a share of the collection. */
    SEGMENT_SHARE = 8,
    LEAST_SEGMENT_LIMIT = 8 << 20,
    /* An import leaves about so many more for each doubling, and joining those would slow the
     * queries that follow it. */
    LEAST_USUAL_SEGMENTS = 16,
    SEGMENTS_A_DOUBLING = 5,
    MORE_SEGMENTS_FROM = 192 << 20,
    MOST_MERGED = 8,
    RESERVE_BYTES = 48 << 20
};

/* Of the rows that a kind pads a part to. */
static size_t padded_bytes(const layout *l) {
    size_t bytes = 0;
    for (const vector_spec *spec = l->specs; spec < l->specs + l->count; spec++) {
        const vector_kind *kind = vector_kind_of(spec);
        bytes += kind->pads_parts ? kind->part_step(spec) * row_bytes(spec) : 0;
    }
    return bytes;
}

static size_t live_bytes(const sealed *segments) {
    return segments->bytes - segments->dead_bytes;
}

size_t tail_limit(const generation *g) {
    size_t most = memory_limit() ? min_size(memory_limit() / TAIL_SHARE_OF_MEMORY, MOST_TAIL_BYTES)
                                 : MOST_TAIL_BYTES;
    size_t least = max_size(min_size(LEAST_TAIL_BYTES, max_size(2 * most, LEAST_WASTE)),
                            min_size(padded_bytes(g->layout), 4 * most));
    return max_size(least, min_size(live_bytes(&g->sealed) / TAIL_SHARE, most));
}

size_t seal_urgency(const generation *g) {
    const generation_counts *counts = &g->counts;
    size_t waste_limit = max_size(max_size(LEAST_WASTE, padded_bytes(g->layout) / 4),
                                  (g->sealed.bytes + counts->tail_bytes) / TAIL_SHARE);
    return max_size(counts->tail_bytes / tail_limit(g), counts->retired_bytes >= waste_limit);
}

static void restore_overdraft(void *before) {
    memory_set_overdraft(*(size_t *)before);
}

/* Until the task rewinds. The reserve comes first, as even a task's page may not fit without it. */
static status draw_on_reserve(task *t, const layout *l) {
    size_t allowed = memory_set_overdraft(RESERVE_BYTES + 3 * padded_bytes(l));
    size_t *before = task_allocate(t, 1, sizeof *before);
    if (!before) {
        memory_set_overdraft(allowed);
        return STATUS_NO_MEMORY;
    }
    *before = allowed;
    return task_defer(t, restore_overdraft, before);
}

static status allocate_live_set(task *t, const snapshot *s, uint64_t **slots, uint64_t ***rows) {
    TRY(TASK_NEW(t, *slots, bitmap_words(snapshot_slot_count(s))));
    TRY(TASK_NEW(t, *rows, s->generation->layout->count));
    for (size_t field = 0; field < s->generation->layout->count; field++) {
        TRY(TASK_NEW(t, (*rows)[field], bitmap_words(s->vectors[field].rows.total)));
    }
    return STATUS_OK;
}

static void release_segment(void *s) {
    segment_release(s);
}

static status write_tail(task *t, const snapshot *s, segment **out, size_t *points) {
    size_t entries = s->generation->sealed.manifest->count;
    rewrite_source tail = {s, entries, entries + 1, .live = {0}};
    uint64_t *unused = NULL;
    uint64_t **rows = NULL;
    TRY(allocate_live_set(t, s, &unused, &rows));
    TRY(snapshot_live_slots(t, s, &tail.live.slots));
    for (size_t field = 0; field < s->generation->layout->count; field++) {
        snapshot_mark_rows(s, field, rows[field]);
    }
    tail.live.rows = (const uint64_t **)rows;
    TRY(rewrite_segment(t, s->folder, &tail, out, points));
    return task_defer(t, release_segment, *out);
}

/* Carries over what the tail has retired in the segments, and the ordinals that it has used. */
static void take_in_tail(const generation *g, manifest *m) {
    for (size_t i = 0; i < g->counts.slots.retired; i++) {
        uint32_t slot = *(const uint32_t *)stable_array_at(&g->retired, i);
        if (slot < g->first_slot) {
            place at = sealed_slot_place(&g->sealed, slot);
            entry_kill_slot(m->entries[at.entry], at.index);
        }
    }
    for (size_t field = 0; field < g->layout->count; field++) {
        const generation_field *f = &g->fields[field];
        for (size_t i = 0; i < f->rows.retired; i++) {
            uint32_t row = *(const uint32_t *)stable_array_at(&f->retired, i);
            if (row < f->first_row) {
                place at = sealed_row_place(&g->sealed, field, row);
                entry_kill_row(m->entries[at.entry], field, at.index);
            }
        }
        m->next_ordinals[field] += f->rows.total - f->first_row;
    }
}

static status seal_with_reserve(task *t, contents *c, const snapshot *current, snapshot **out) {
    segment *sealed_tail = NULL;
    manifest *next = NULL;
    size_t points = 0;
    TRY(draw_on_reserve(t, c->layout));
    TRY(write_tail(t, current, &sealed_tail, &points));
    TRY(manifest_copy(t, contents_manifest(c), &next));
    take_in_tail(c->generation, next);
    next->version = c->version;
    next->sequence = c->sequence;
    manifest_remove_dead(next);
    status result = snapshot_check(t, current);
    if (result == STATUS_OK && sealed_tail) {
        result = manifest_insert(t, next, next->count, sealed_tail, points);
    }
    if (result != STATUS_OK) {
        manifest_destroy(next);
        return result;
    }
    return contents_replace_manifest(t, c, next, out);
}

status seal(task *t, contents *c, const snapshot *current, snapshot **out) {
    task_mark mark = task_take_mark(t);
    status result = seal_with_reserve(t, c, current, out);
    task_rewind(t, mark);
    return result;
}

static size_t kept_bytes(const manifest_entry *e) {
    return entry_bytes(e) - min_size(e->dead_bytes, entry_bytes(e));
}

typedef struct {
    size_t bytes, largest, slots;
} merge_size;

static merge_size size_of(const manifest *m, merge_plan plan) {
    merge_size size = {0};
    for (size_t i = plan.first; i < plan.end; i++) {
        size.bytes += kept_bytes(m->entries[i]);
        size.largest = max_size(size.largest, kept_bytes(m->entries[i]));
        size.slots += m->entries[i]->segment->slot_count;
    }
    return size;
}

static bool fits(const sealed *segments, merge_size size) {
    return size.bytes <= max_size(LEAST_SEGMENT_LIMIT, live_bytes(segments) / SEGMENT_SHARE) &&
           size.slots <= segment_most_slots();
}

/* The segment that frees the most for each byte written, and any smaller neighbours that fit. */
static merge_plan plan_cleaning(const sealed *segments) {
    const manifest *m = segments->manifest;
    merge_plan plan = {0};
    double most = -1;
    for (size_t i = 0; i < m->count; i++) {
        double share = (double)m->entries[i]->dead_bytes / (double)entry_bytes(m->entries[i]);
        if (share > most) {
            most = share;
            plan = (merge_plan){i, i + 1};
        }
    }
    for (bool has_grown = true; has_grown && plan.end - plan.first < MOST_MERGED;) {
        size_t bytes = size_of(m, plan).bytes;
        merge_plan later = {plan.first, plan.end + 1};
        merge_plan earlier = {plan.first - 1, plan.end};
        if (plan.end < m->count && kept_bytes(m->entries[plan.end]) <= bytes &&
            fits(segments, size_of(m, later))) {
            plan = later;
        } else if (plan.first > 0 && kept_bytes(m->entries[plan.first - 1]) <= bytes &&
                   fits(segments, size_of(m, earlier))) {
            plan = earlier;
        } else {
            has_grown = false;
        }
    }
    return plan;
}

static size_t usual_segments(const sealed *segments) {
    size_t count = LEAST_USUAL_SEGMENTS;
    for (size_t bytes = segments->bytes; bytes >= MORE_SEGMENTS_FROM; bytes /= 2) {
        count += SEGMENTS_A_DOUBLING;
    }
    return count;
}

/* The stretch that costs the least for each segment fewer. Its largest must grow by half, so that a
 * byte is rewritten a logarithmic number of times, unless there are twice too many. */
static bool plan_joining(const sealed *segments, merge_plan *out) {
    const manifest *m = segments->manifest;
    bool is_crowded = m->count > 2 * usual_segments(segments);
    size_t least = SIZE_MAX;
    for (size_t first = 0; first < m->count; first++) {
        for (size_t end = first + 2; end <= min_size(first + MOST_MERGED, m->count); end++) {
            merge_size size = size_of(m, (merge_plan){first, end});
            size_t cost = size.bytes / (end - first - 1);
            bool is_balanced = 3 * size.largest <= 2 * size.bytes;
            if ((is_balanced || is_crowded) && fits(segments, size) && cost < least) {
                least = cost;
                *out = (merge_plan){first, end};
            }
        }
    }
    return least < SIZE_MAX;
}

static bool is_wasteful(const sealed *segments, size_t share, size_t least) {
    return segments->dead_bytes >= max_size(least, segments->bytes / share);
}

bool merge_is_due(const sealed *segments, merge_plan *out) {
    if (is_wasteful(segments, WASTE_SHARE, LEAST_WASTE / 2)) {
        *out = plan_cleaning(segments);
        return true;
    }
    return segments->manifest->count > usual_segments(segments) && plan_joining(segments, out);
}

bool merging_is_behind(const sealed *segments) {
    merge_plan plan;
    return is_wasteful(segments, BEHIND_WASTE_SHARE, LEAST_SEGMENT_LIMIT) ||
           (segments->manifest->count > 3 * usual_segments(segments) &&
            plan_joining(segments, &plan));
}

/* What the tail has retired stays, since the log is replayed over the result. */
static status write_merged(task *t, merge *work) {
    const snapshot *s = work->source;
    const sealed *segments = &s->generation->sealed;
    uint64_t *slots = NULL;
    uint64_t **rows = NULL;
    TRY(draw_on_reserve(t, s->generation->layout));
    TRY(allocate_live_set(t, s, &slots, &rows));
    sealed_mark_slots(segments, slots);
    for (size_t field = 0; field < s->generation->layout->count; field++) {
        sealed_mark_rows(segments, field, rows[field]);
    }
    rewrite_source from = {s, work->plan.first, work->plan.end, {slots, (const uint64_t **)rows}};
    TRY(rewrite_segment(t, s->folder, &from, &work->result, &work->points));
    return task_defer(t, release_segment, work->result);
}

status merge_write(task *t, const snapshot *source, merge_plan plan, merge **out) {
    TRY(TASK_NEW(t, *out, 1));
    **out = (merge){.source = source, .plan = plan};
    return write_merged(t, *out);
}

/* The result's slots are those that were live in its sources, in order; and so are its rows. */
static void kill_since(const manifest_entry *then, const manifest_entry *now,
                       manifest_entry *merged, size_t *next) {
    const segment *s = then->segment;
    for (size_t slot = 0;
         (slot = bitmap_next(then->live_slots, s->slot_count, slot)) < s->slot_count;
         slot++, next[0]++) {
        if (!bitmap_get(now->live_slots, slot)) {
            entry_kill_slot(merged, next[0]);
        }
    }
    for (size_t field = 0; field < s->layout->count; field++) {
        size_t rows = s->vectors[field].rows;
        for (size_t row = 0; (row = bitmap_next(then->live_rows[field], rows, row)) < rows;
             row++, next[field + 1]++) {
            if (!bitmap_get(now->live_rows[field], row)) {
                entry_kill_row(merged, field, next[field + 1]);
            }
        }
    }
}

static status replace_sources(task *t, const merge *done, size_t position, manifest *next) {
    const manifest *then = done->source->generation->sealed.manifest;
    size_t *counts = NULL;
    TRY(TASK_NEW(t, counts, next->layout->count + 1));
    if (done->result) {
        TRY(manifest_insert(t, next, position++, done->result, done->points));
    }
    for (size_t i = done->plan.first; i < done->plan.end; i++) {
        if (done->result) {
            kill_since(then->entries[i], next->entries[position], next->entries[position - 1],
                       counts);
        }
        manifest_remove(next, position);
    }
    return STATUS_OK;
}

status merge_commit(task *t, contents *c, const merge *done, snapshot **out) {
    const manifest *then = done->source->generation->sealed.manifest;
    const manifest *now = contents_manifest(c);
    for (size_t i = done->plan.first; i < done->plan.end; i++) {
        if (manifest_position(now, then->entries[i]->segment) == now->count) {
            return STATUS_OK;
        }
    }
    manifest *next = NULL;
    TRY(manifest_copy(t, now, &next));
    status result = replace_sources(
        t, done, manifest_position(now, then->entries[done->plan.first]->segment), next);
    if (result != STATUS_OK) {
        manifest_destroy(next);
        return result;
    }
    return contents_replace_manifest(t, c, next, out);
}
