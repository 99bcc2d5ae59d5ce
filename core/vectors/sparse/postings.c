#include "core/vectors/sparse/postings.h"

typedef struct {
    uint32_t row_count, term_count, posting_count;
} run_header;

typedef struct {
    uint32_t term, row;
    float value;
} posting;

static size_t run_bytes(run_header h) {
    return sizeof h + (2 * (size_t)h.term_count + 1) * sizeof(uint32_t) +
           round_up(h.posting_count * (sizeof(float) + sizeof(uint16_t)), sizeof(uint32_t));
}

static posting_run run_at(const char *bytes, run_header h) {
    posting_run run = {h.row_count, h.term_count, h.posting_count,
                       .terms = (const uint32_t *)(bytes + sizeof h)};
    run.starts = run.terms + h.term_count;
    run.values = (const float *)(run.starts + h.term_count + 1);
    run.rows = (const uint16_t *)(run.values + h.posting_count);
    return run;
}

static bool is_verified(const mapped_file *file, const void *bytes, size_t size) {
    return !file || mapped_file_verify(file, bytes, size);
}

bool posting_run_take(span *bytes, const mapped_file *file, posting_run *out) {
    run_header h;
    if (bytes->size < sizeof h || !is_verified(file, bytes->data, sizeof h)) {
        return false;
    }
    memcpy(&h, bytes->data, sizeof h);
    if (h.row_count - 1 >= RUN_MOST_ROWS || run_bytes(h) > bytes->size) {
        return false;
    }
    *out = run_at(bytes->data, h);
    out->file = file;
    *bytes = (span){bytes->data + run_bytes(h), bytes->size - run_bytes(h)};
    return true;
}

static posting_list list_at(const posting_run *run, size_t term) {
    size_t start = run->starts[term];
    size_t end = term < run->term_count ? run->starts[term + 1] : run->posting_count;
    if (start > end || end > run->posting_count) {
        mapped_file_report(run->file, "its inverted index is malformed");
        return (posting_list){0};
    }
    posting_list list = {run->rows + start, run->values + start, end - start};
    return is_verified(run->file, list.rows, list.count * sizeof *list.rows) &&
                   is_verified(run->file, list.values, list.count * sizeof *list.values)
               ? list
               : (posting_list){0};
}

/* The searches go in step, so that their cache misses overlap. Meanwhile a list's count is the
 * place that its search has reached. */
void posting_run_find(const posting_run *run, sparse_row query, posting_list *lists) {
    memset(lists, 0, query.count * sizeof *lists);
    if (run->term_count == 0 ||
        !is_verified(run->file, run->terms, (2 * (size_t)run->term_count + 1) * sizeof(uint32_t))) {
        return;
    }
    for (size_t left = run->term_count; left > 1; left -= left / 2) {
        for (size_t i = 0; i < query.count; i++) {
            size_t is_later = run->terms[lists[i].count + left / 2] <= query.indices[i];
            lists[i].count += left / 2 * is_later;
        }
    }
    for (size_t i = 0; i < query.count; i++) {
        size_t term = lists[i].count;
        lists[i] = run->terms[term] == query.indices[i] ? list_at(run, term) : (posting_list){0};
    }
}

posting_list posting_run_empty_rows(const posting_run *run) {
    return is_verified(run->file, run->starts + run->term_count, sizeof *run->starts)
               ? list_at(run, run->term_count)
               : (posting_list){0};
}

void run_builder_free(run_builder *b) {
    buffer_free(&b->postings);
    buffer_free(&b->empty_rows);
}

void run_builder_add(run_builder *b, sparse_row row) {
    if (row.count == 0) {
        buffer_append(&b->empty_rows, &(uint16_t){(uint16_t)b->rows}, sizeof(uint16_t));
    }
    posting *room = (posting *)buffer_room(&b->postings, row.count * sizeof *room);
    for (size_t i = 0; room && i < row.count; i++) {
        room[i] = (posting){row.indices[i], (uint32_t)b->rows, row.values[i]};
    }
    b->postings.size += room ? row.count * sizeof *room : 0;
    b->rows++;
}

bool run_builder_is_full(const run_builder *b) {
    return b->rows == RUN_MOST_ROWS || b->postings.size / sizeof(posting) >= RUN_USUAL_POSTINGS;
}

/* A radix sort, there and back twice. It is stable, which keeps each term's rows in order. */
static void sort_by_term(posting *postings, posting *spare, size_t count) {
    posting *sides[2] = {postings, spare};
    for (size_t pass = 0; pass < sizeof postings->term; pass++) {
        const posting *from = sides[pass % 2];
        uint32_t starts[256 + 1] = {0};
        for (size_t i = 0; i < count; i++) {
            starts[(uint8_t)(from[i].term >> 8 * pass) + 1]++;
        }
        for (size_t digit = 1; digit < 256; digit++) {
            starts[digit] += starts[digit - 1];
        }
        for (size_t i = 0; i < count; i++) {
            sides[1 - pass % 2][starts[(uint8_t)(from[i].term >> 8 * pass)]++] = from[i];
        }
    }
}

static void write_run(const run_builder *b, run_header h, char *bytes) {
    const posting *sorted = (const posting *)b->postings.data;
    uint32_t count = (uint32_t)(b->postings.size / sizeof *sorted);
    posting_run run = run_at(bytes, h);
    memset(bytes, 0, run_bytes(h));
    memcpy(bytes, &h, sizeof h);
    for (uint32_t i = 0, term = 0; i < count; i++) {
        if (i == 0 || sorted[i].term != sorted[i - 1].term) {
            ((uint32_t *)run.terms)[term] = sorted[i].term;
            ((uint32_t *)run.starts)[term++] = i;
        }
        ((float *)run.values)[i] = sorted[i].value;
        ((uint16_t *)run.rows)[i] = (uint16_t)sorted[i].row;
    }
    ((uint32_t *)run.starts)[h.term_count] = count;
    if (b->empty_rows.size > 0) {
        memcpy((uint16_t *)run.rows + count, b->empty_rows.data, b->empty_rows.size);
    }
}

status run_builder_finish(task *t, run_builder *b, buffer *out) {
    size_t count = b->postings.size / sizeof(posting);
    posting *spare = (posting *)buffer_room(&b->postings, b->postings.size);
    TRY(buffer_status(t, &b->postings));
    TRY(buffer_status(t, &b->empty_rows));
    posting *postings = (posting *)b->postings.data;
    sort_by_term(postings, spare, count);
    run_header h = {(uint32_t)b->rows, 0,
                    (uint32_t)(count + b->empty_rows.size / sizeof(uint16_t))};
    for (size_t i = 0; i < count; i++) {
        h.term_count += i == 0 || postings[i].term != postings[i - 1].term;
    }
    char *bytes = buffer_room(out, run_bytes(h));
    TRY(buffer_status(t, out));
    write_run(b, h, bytes);
    out->size += run_bytes(h);
    b->postings.size = b->empty_rows.size = b->rows = 0;
    return STATUS_OK;
}
