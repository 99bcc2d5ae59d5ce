#include "core/index/ivf/lists.h"

#include "core/base/memory.h"

static void release_segment(list_segment *segment) {
    if (--segment->references == 0) {
        compute_forget_block(segment->compute, segment->rows.id);
        compute_forget_block(segment->compute, segment->codes.id);
        memory_free((void *)segment->rows.data);
        memory_free((void *)segment->codes.data);
        memory_free(segment);
    }
}

inverted_lists *lists_retain(inverted_lists *lists) {
    if (lists) {
        lists->references++;
    }
    return lists;
}

void lists_release(void *lists) {
    inverted_lists *set = lists;
    if (set && --set->references == 0) {
        for (size_t i = 0; i < set->segment_count; i++) {
            release_segment(set->segments[i]);
        }
        memory_free(set);
    }
}

static size_t first_code_byte(size_t place, size_t bytes) {
    return place / GROUP_ROWS * GROUP_ROWS * bytes + place % GROUP_ROWS;
}

static void unpack_segment(const index_model *model, const list_segment *segment,
                           const encoded_rows *out) {
    size_t bytes = code_bytes(model->shape);
    const uint32_t *rows = segment->rows.data;
    const uint8_t *codes = segment->codes.data;
    for (size_t list = 0, place = 0; list < model->facts.lists; list++) {
        for (; place < (size_t)segment->starts[list + 1] * GROUP_ROWS; place++) {
            if (rows[place] == LIST_NO_ROW) {
                continue;
            }
            size_t row = rows[place] - out->first_row;
            out->lists[row] = (uint32_t)list;
            for (size_t at = 0; at < bytes; at++) {
                out->codes[row * bytes + at] =
                    codes[first_code_byte(place, bytes) + at * GROUP_ROWS];
            }
        }
    }
}

static status pack_segment(task *t, const index_model *model, const encoded_rows *source,
                           uint64_t owner, list_segment **out) {
    size_t lists = model->facts.lists;
    size_t bytes = code_bytes(model->shape);
    size_t *next_place = NULL;
    TRY(TASK_NEW(t, next_place, lists + 1));
    for (size_t row = 0; row < source->rows; row++) {
        next_place[source->lists[row] + 1]++;
    }
    for (size_t list = 0; list < lists; list++) {
        next_place[list + 1] = next_place[list] + round_up(next_place[list + 1], GROUP_ROWS);
    }
    size_t places = next_place[lists];
    list_segment *segment = memory_allocate(1, sizeof *segment + (lists + 1) * sizeof(uint32_t));
    uint32_t *rows = memory_allocate(places, sizeof *rows);
    uint8_t *codes = memory_allocate_zeroed(places, bytes);
    if (!segment || !rows || !codes) {
        memory_free(segment);
        memory_free(rows);
        memory_free(codes);
        return fail_memory(t);
    }
    *segment = (list_segment){1,
                              t->runtime->compute,
                              source->first_row,
                              source->rows,
                              (uint32_t *)(segment + 1),
                              {compute_new_id(), owner, rows, places * sizeof *rows, 0},
                              {compute_new_id(), owner, codes, places * bytes, 0}};
    for (size_t list = 0; list <= lists; list++) {
        segment->starts[list] = (uint32_t)(next_place[list] / GROUP_ROWS);
    }
    memset(rows, 0xff, places * sizeof *rows);
    for (size_t row = 0; row < source->rows; row++) {
        size_t place = next_place[source->lists[row]]++;
        rows[place] = (uint32_t)(source->first_row + row);
        for (size_t at = 0; at < bytes; at++) {
            codes[first_code_byte(place, bytes) + at * GROUP_ROWS] =
                source->codes[row * bytes + at];
        }
    }
    *out = segment;
    return STATUS_OK;
}

/* One segment of the view's rows from those of before->segments[kept] on. */
static status make_last_segment(task *t, const encoder *e, const vector_view *view,
                                const inverted_lists *before, size_t kept, progress stage,
                                list_segment **out) {
    size_t bytes = code_bytes(e->model->shape);
    encoded_rows all = {.first_row = kept < before->segment_count
                                         ? before->segments[kept]->first_row
                                         : before->rows};
    all.rows = view->rows - all.first_row;
    TRY(TASK_NEW(t, all.lists, all.rows));
    TRY(TASK_NEW(t, all.codes, all.rows * bytes));
    for (size_t i = kept; i < before->segment_count; i++) {
        unpack_segment(e->model, before->segments[i], &all);
    }
    size_t known = before->rows - all.first_row;
    TRY(encode_rows(t, e, view,
                    &(encoded_rows){before->rows, all.rows - known, all.lists + known,
                                    all.codes + known * bytes},
                    stage));
    return pack_segment(t, e->model, &all, view->table_id, out);
}

status lists_extend(task *t, const encoder *e, const vector_view *view,
                    const inverted_lists *before, progress stage, inverted_lists **out) {
    static const inverted_lists none;
    before = before ? before : &none;
    size_t kept = before->segment_count;
    for (size_t rows = view->rows - before->rows;
         kept > 0 && before->segments[kept - 1]->row_count <= SEGMENT_RATIO * rows;) {
        rows += before->segments[--kept]->row_count;
    }
    task_mark mark = task_take_mark(t);
    list_segment *last = NULL;
    TRY(make_last_segment(t, e, view, before, kept, stage, &last));
    task_rewind(t, mark);
    inverted_lists *lists = memory_allocate(1, sizeof *lists);
    if (!lists) {
        release_segment(last);
        return fail_memory(t);
    }
    *lists = (inverted_lists){
        .references = 1, .table_id = view->table_id, .rows = view->rows, .segment_count = kept + 1};
    lists->segments[kept] = last;
    lists->bytes = last->rows.bytes + last->codes.bytes;
    for (size_t i = 0; i < kept; i++) {
        list_segment *shared = lists->segments[i] = before->segments[i];
        shared->references++;
        lists->bytes += shared->rows.bytes + shared->codes.bytes;
    }
    *out = lists;
    return STATUS_OK;
}
