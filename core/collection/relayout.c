#include "core/collection/relayout.h"

#include "core/base/random.h"
#include "core/collection/copy.h"
#include "core/collection/directory.h"
#include "core/index/index_files.h"

static size_t place_of_name(const layout *l, const char *name) {
    size_t field = 0;
    while (field < l->count && strcmp(l->specs[field].name, name) != 0) {
        field++;
    }
    return field;
}

static status check_same(task *t, const vector_spec *a, const vector_spec *b) {
    bool is_same = a->distance == b->distance && a->size == b->size && a->form == b->form &&
                   a->datatype == b->datatype;
    return is_same ? STATUS_OK
                   : fail(t, STATUS_INVALID,
                          "vector \"%.200s\" already exists with other parameters; delete it first",
                          a->name);
}

static status encode_changed(task *t, const layout *l, const vector_change *change, span *out) {
    vector_spec *specs = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, specs, l->count + 1));
    for (size_t field = 0; field < l->count; field++) {
        specs[count] = l->specs[field];
        count += strcmp(specs[count].name, change->spec.name) != 0;
    }
    if (!change->is_removal) {
        specs[count] = change->spec;
        specs[count++].key = random_unique();
    }
    return layout_encode(t, specs, count, out);
}

static status take_over_segments(task *t, writer *w, void *from) {
    contents *c = w->contents;
    manifest *m = NULL;
    snapshot *first = NULL;
    TRY(manifest_reopen(t, from, c->layout, directory_find_segment, (void *)contents_directory(c),
                        &m));
    TRY(contents_replace_manifest(t, c, m, &first));
    writer_publish(w, first);
    return STATUS_OK;
}

typedef struct {
    const layout *before;
    collection *draft;
} part_move;

static status move_part(task *t, void *context, size_t part, span bytes) {
    const part_move *move = context;
    const layout *after = move->draft->layout->whole;
    if (!part_is_copied(part)) {
        return STATUS_OK;
    }
    if (part < PARTS_PER_VECTOR) {
        return collection_put_part(t, move->draft, part, bytes);
    }
    size_t old = part / PARTS_PER_VECTOR - 1;
    size_t field =
        old < move->before->count ? layout_find(after, move->before->specs[old].key) : after->count;
    return field < after->count
               ? collection_attach(t, move->draft, field, part % PARTS_PER_VECTOR, bytes)
               : STATUS_OK;
}

static status move_parts(task *t, const contents *from, collection *draft) {
    const runtime *own = t->runtime;
    runtime lenient;
    t->runtime = runtime_for_stored(own, &lenient);
    status result = collection_file_read_parts(t, from->db, move_part,
                                               &(part_move){from->layout->whole, draft});
    t->runtime = own;
    return result;
}

status relayout_plan(task *t, const snapshot *s, const vector_change *change, span *layout_bytes) {
    const layout *l = s->generation->layout->whole;
    size_t field = place_of_name(l, change->spec.name);
    *layout_bytes = (span){NULL, 0};
    if (change->is_removal == (field == l->count)) {
        return change->is_removal ? STATUS_OK : check_same(t, &l->specs[field], &change->spec);
    }
    TRY(encode_changed(t, l, change, layout_bytes));
    layout_bytes->data = layout_bytes->data ? layout_bytes->data : "";
    return STATUS_OK;
}

status relayout_draft(task *t, collection *c, const vector_change *change, collection **out) {
    writer *w = &c->writer;
    size_t field = place_of_name(c->layout->whole, change->spec.name);
    span layout_bytes;
    *out = NULL;
    TRY(relayout_plan(t, w->current, change, &layout_bytes));
    if (!layout_bytes.data) {
        return STATUS_OK;
    }
    TRY(snapshot_check(t, w->current));
    TRY(layout_encode_shard(t, c->layout->shard, &layout_bytes));
    TRY(writer_seal(t, w));
    TRY(draft_create(t, c->host, c->name, layout_bytes, 0, out));
    (*out)->writer.contents->parts.head = change->head;
    TRY(writer_run(t, &(*out)->writer, take_over_segments, (void *)contents_manifest(w->contents)));
    TRY(move_parts(t, w->contents, *out));
    TRY(collection_revise_settings(t, *out, change->revise_settings, change->context));
    /* They can be made again if the draft is not installed, and nothing would find them after. */
    return change->is_removal
               ? index_files_keep_only(t, snapshot_field_at(w->current, field), NULL, 0)
               : STATUS_OK;
}
