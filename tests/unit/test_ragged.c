/* Sparse rows and multivectors: searched rightly whatever is undone, and safely whatever is stored.
 */
#include <math.h>

#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/vectors/sparse/sparse.h"
#include "tests/unit/unit.h"

enum { ROWS = 300, TERMS = 12, SIZE = 2 };

static const vector_spec specs[] = {{"sparse", DISTANCE_DOT, 1, .form = FORM_SPARSE},
                                    {"multi", DISTANCE_DOT, SIZE, .form = FORM_MULTI}};

/* Values are small whole numbers, so that sums are exact and many tie. */
static span *random_rows(const vector_spec *spec, size_t count, uint64_t seed) {
    random_source source = {seed};
    span *rows = NULL;
    assert_ok(TASK_RESERVE(t, rows, count));
    for (size_t i = 0; i < count; i++) {
        bool is_sparse = spec->form == FORM_SPARSE;
        span *cells = NULL;
        assert_ok(sparse_create_row(t, !is_sparse + random_below(&source, 4), &cells));
        sparse_row row = sparse_row_of(rows[i] = *cells);
        for (size_t at = 0; at < 2 * row.count; at++) {
            ((float *)row.indices)[at] = (float)random_below(&source, 5) - 1;
        }
        for (size_t at = 0; is_sparse && at < row.count; at++) {
            row.indices[at] = (uint32_t)(at * TERMS / 3 + random_below(&source, TERMS / 3));
        }
    }
    return rows;
}

static float plain_product(sparse_row a, sparse_row b) {
    float sum = 0;
    for (size_t i = 0; i < a.count * b.count; i++) {
        bool is_shared = a.indices[i / b.count] == b.indices[i % b.count];
        sum += is_shared ? a.values[i / b.count] * b.values[i % b.count] : 0;
    }
    return sum;
}

static float plain_max_sim(span query, span row) {
    float sum = 0;
    for (const float *q = (const void *)query.data; (const char *)q < query.data + query.size;
         q += SIZE) {
        float best = -INFINITY;
        for (const float *v = (const void *)row.data; (const char *)v < row.data + row.size;
             v += SIZE) {
            best = fmaxf(best, q[0] * v[0] + q[1] * v[1]);
        }
        sum += best;
    }
    return sum;
}

static void assert_holds(const vector_spec *spec, vector_table *table, const span *rows) {
    const vector_kind *kind = table->kind;
    const span *query = random_rows(spec, 1, table->rows);
    vector_view *view = NULL;
    float scores[ROWS];
    hit best = {NO_HIT, -INFINITY};
    assert_ok(kind->view(t, table, &view));
    assert_ok(kind->scores(t, view, &(score_request){query, 1, 0, view->rows, scores}));
    for (uint32_t i = 0; i < view->rows; i++) {
        span read;
        kind->read(view, i, 1, &read);
        ck_assert(span_equals(read, rows[i]));
        bool is_sparse = spec->form == FORM_SPARSE;
        float expected = is_sparse ? plain_product(sparse_row_of(*query), sparse_row_of(read))
                                   : plain_max_sim(*query, read);
        ck_assert(scores[i] == expected);
        best = expected > best.score && (expected != 0 || !is_sparse) ? (hit){i, expected} : best;
    }
    hit found;
    assert_ok(kind->top(t, view, &(top_query){query, {.count = view->rows}, 1, &found}, 1));
    ck_assert_uint_eq(found.row, best.row);
    kind->release(view);
}

START_TEST(appends_that_fail_or_are_undone_leave_nothing) {
    const vector_spec *spec = &specs[_i];
    const vector_kind *kind = vector_kind_of(spec);
    const span *rows = random_rows(spec, ROWS, 1);
    const span *undone = random_rows(spec, ROWS, 2);
    vector_table *table = NULL;
    size_t failures = 0;
    assert_ok(kind->create(t, spec, &table));
    for (size_t count = 1; table->rows + count <= ROWS; count++) {
        size_t before = table->rows;
        status outcome = STATUS_NO_MEMORY;
        for (size_t room = 1; outcome != STATUS_OK; room += 300) {
            ck_assert_uint_eq(table->rows, before);
            memory_set_limit(memory_in_use() + room);
            outcome = kind->append(t, table, rows + before, count);
            memory_set_limit(0);
            failures += outcome != STATUS_OK;
        }
        assert_ok(kind->append(t, table, undone, count * 7 % 100 + 1));
        kind->truncate(table, before + count);
        assert_holds(spec, table, rows);
    }
    ck_assert_uint_gt(failures, 2);
    kind->destroy(table);
}

static mapped_file *write_part(const vector_spec *spec, size_t count) {
    const vector_kind *kind = vector_kind_of(spec);
    vector_sink sink = {0};
    vector_writer *writer = NULL;
    mapped_file *file = NULL;
    char *path = NULL;
    assert_ok(section_writer_create(t, test_folder(), VECTOR_SECTIONS, &sink.file));
    assert_ok(kind->create_writer(t, spec, NULL, &writer));
    assert_ok(kind->write_rows(t, writer, sink, random_rows(spec, count, 3), count));
    assert_ok(kind->end_part(t, writer, sink));
    assert_ok(section_writer_finish_unless_small(t, sink.file, &file, &path));
    ck_assert_ptr_null(path);
    kind->destroy_writer(writer);
    section_writer_destroy(sink.file);
    return file;
}

/* Whatever is read is a row that could have been written, and whatever is found is a row. */
static void use_part(const vector_spec *spec, vector_part *part) {
    const vector_kind *kind = part->kind;
    const void *query = random_rows(spec, 1, 5);
    vector_table *table = NULL;
    vector_view *view = NULL;
    hit found[3];
    assert_ok(kind->create_over(t, spec, (sealed_rows){&part, 1, 1}, &table));
    assert_ok(kind->view(t, table, &view));
    for (size_t row = 0; row < view->rows; row++) {
        span read;
        kind->read(view, row, 1, &read);
        ck_assert(read.size == 0 || vector_rows_are_sound(spec, &read, 1));
    }
    row_mask all = {.count = view->rows};
    if (spec->form == FORM_SPARSE) {
        size_t *counts = NULL;
        assert_ok(TASK_NEW(t, counts, sparse_row_of(*(const span *)query).count + 1));
        assert_ok(sparse_count_documents(t, view, all, query, counts));
        assert_ok(sparse_weigh_by_idf(t, all.count, counts, &query));
    }
    assert_ok(kind->top(t, view, &(top_query){query, all, COUNT_OF(found), found}, 1));
    ck_assert(found[0].row < view->rows || found[0].row == NO_HIT);
    kind->release(view);
    kind->destroy(table);
}

START_TEST(any_byte_of_a_part_may_be_wrong) {
    enum { COUNT = 12 };
    const vector_spec *spec = &specs[_i];
    const vector_kind *kind = vector_kind_of(spec);
    mapped_file *file = write_part(spec, COUNT);
    size_t noticed = 0;
    for (size_t at = 0; at < 2 * file->content_bytes; at++) {
        task_mark mark = task_take_mark(t);
        char *byte = (char *)file->data + at / 2;
        char kept = *byte;
        vector_part *part = NULL;
        *byte = (char)(at % 2 ? ~kept : kept + 4);
        status opened = kind->open_part(t, spec, (vector_source){file, 0}, COUNT, &part);
        if (opened == STATUS_OK) {
            use_part(spec, part);
            kind->close_part(part);
        }
        noticed += opened == STATUS_DAMAGED || atomic_exchange(&file->damage, NULL);
        *byte = kept;
        task_rewind(t, mark);
    }
    ck_assert_uint_gt(noticed, 8 * COUNT);
    mapped_file_close(file);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, appends_that_fail_or_are_undone_leave_nothing, 0, COUNT_OF(specs));
    tcase_add_loop_test(tests, any_byte_of_a_part_may_be_wrong, 0, COUNT_OF(specs));
}
