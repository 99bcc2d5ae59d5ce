/* What HTTP cannot reach: testing chosen slots, the masks' ids, and running out of memory. */
#include <pthread.h>

#include "core/base/bitmap.h"
#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/collection/catalog.h"
#include "core/filter/column_set.h"
#include "tests/unit/unit.h"

enum { POINTS = 1000 };

/* Between them they read a column of every kind. Each passes the ids that `divisor` divides. */
static const struct {
    const char *condition;
    size_t divisor;
} CASES[] = {
    {"{\"key\":\"by2\",\"match\":{\"value\":0}}", 2},
    {"{\"key\":\"tags\",\"match\":{\"any\":[\"by3-0\",\"absent\"]}}", 3},
    {"{\"key\":\"tags\",\"match\":{\"text\":\"0 BY3\"}}", 3},
    {"{\"key\":\"day\",\"range\":{\"lt\":\"2024-01-02\"}}", 5},
    {"{\"key\":\"at\",\"geo_radius\":{\"center\":{\"lat\":0,\"lon\":0},\"radius\":9}}", 7},
    {"{\"nested\":{\"key\":\"in\",\"filter\":{\"must\":{\"key\":\"by\",\"range\":{\"lt\":1}}}}}",
     11},
    {"{\"must_not\":{\"is_empty\":{\"key\":\"in\"}}}", 1}};

static void close_catalog(void *cat) {
    catalog_close(cat);
}

static void add_points(collection *c, size_t first) {
    static const float one = 1;
    static const void *const vectors[] = {&one};
    point_input *points = NULL;
    assert_ok(TASK_NEW(t, points, POINTS));
    for (size_t id = first; id < first + POINTS; id++) {
        const char *payload =
            task_format(t,
                        "{\"by2\":%zu,\"tags\":[\"id%zu\",\"by3-%zu\"],\"day\":\"2024-01-0%zu\","
                        "\"at\":{\"lat\":%zu,\"lon\":0},\"in\":[{},{\"by\":%zu}]}",
                        id % 2, id, id % 3, id % 5 + 1, id % 7, id % 11);
        points[id - first] = (point_input){point_id_of(id), span_of(payload), vectors};
    }
    uint64_t version = 0;
    edit upsert = {.kind = EDIT_UPSERT, .points = points, .point_count = POINTS};
    assert_ok(collection_edit(t, c, &upsert, 1, &version));
}

static collection *filled_collection(void) {
    catalog *cat = NULL;
    collection *c = NULL;
    vector_spec spec = {"", DISTANCE_DOT, .size = 1};
    assert_ok(catalog_open(t, &(catalog_options){.folder = test_folder()}, &cat));
    assert_ok(task_defer(t, close_catalog, cat));
    collection_plan plan = {.name = "c", .vectors = &spec, .vector_count = 1};
    assert_ok(catalog_create(t, cat, &plan));
    assert_ok(catalog_find(t, cat, "c", &c));
    add_points(c, 0);
    return c;
}

static const snapshot *snapshot_of(collection *c) {
    const snapshot *s = NULL;
    assert_ok(collection_snapshot(t, c, &s));
    return s;
}

static const filter *filter_of_case(int index) {
    const json *node = NULL;
    const filter *f = NULL;
    assert_ok(
        json_parse(t, span_of(task_format(t, "{\"must\":%s}", CASES[index].condition)), &node));
    assert_ok(filter_parse(t, node, &f));
    return f;
}

static row_mask mask_of_case(const snapshot *s, int index) {
    row_mask mask;
    assert_ok(filter_rows(t, s, snapshot_field_at(s, 0), filter_of_case(index), &mask));
    size_t rows = snapshot_point_count(s);
    size_t wrong = 0;
    for (size_t row = 0; row < rows; row++) {
        wrong += bitmap_get(mask.bits, row) != (row % CASES[index].divisor == 0);
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(mask.count, divide_up(rows, CASES[index].divisor));
    return mask;
}

START_TEST(chosen_slots_keep_their_order) {
    uint32_t slots[100];
    size_t count = COUNT_OF(slots);
    for (size_t i = 0; i < count; i++) {
        slots[i] = (uint32_t)(i * 373 % POINTS);
    }
    assert_ok(filter_keep(t, snapshot_of(filled_collection()), filter_of_case(_i), slots, &count));
    size_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        if (i * 373 % POINTS % CASES[_i].divisor == 0) {
            ck_assert_uint_eq(slots[kept++], i * 373 % POINTS);
        }
    }
    ck_assert_uint_eq(count, kept);
}

START_TEST(each_snapshot_has_its_own_mask_and_keeps_it) {
    collection *c = filled_collection();
    const snapshot *older = snapshot_of(c);
    add_points(c, POINTS);
    uint64_t newer_id = mask_of_case(snapshot_of(c), _i).id;
    ck_assert_uint_ne(mask_of_case(older, _i).id, newer_id);
    ck_assert_uint_eq(mask_of_case(snapshot_of(c), _i).id, newer_id);
}

START_TEST(a_column_resumes_after_memory_ran_out) {
    const snapshot *s = snapshot_of(filled_collection());
    const filter *f = filter_of_case(_i);
    size_t failures = 0;
    for (size_t room = 0;; room += 64, failures++) {
        row_mask mask;
        memory_set_limit(memory_in_use() + room);
        status result = filter_rows(t, s, snapshot_field_at(s, 0), f, &mask);
        memory_set_limit(0);
        if (result != STATUS_NO_MEMORY) {
            break;
        }
    }
    ck_assert_uint_gt(failures, 10);
    mask_of_case(s, _i);
}

static void *filter_in_a_hurry(void *newer) {
    task *hurried = task_allocate(t, 1, sizeof *hurried);
    const filter *f = filter_of_case(0);
    task_start(hurried, t->runtime);
    hurried->deadline = clock_seconds() + 0.05;
    status result = filter_rows(hurried, newer, snapshot_field_at(newer, 0), f, &(row_mask){0});
    task_finish(hurried);
    ck_assert_int_eq(result, STATUS_CANCELLED);
    return NULL;
}

/* The newer snapshot must extend the column, which stays open until the other thread has ended. */
START_TEST(a_wait_for_a_column_ends_at_the_deadline) {
    collection *c = filled_collection();
    const snapshot *older = snapshot_of(c);
    add_points(c, POINTS);
    const snapshot *newer = snapshot_of(c);
    task_mark mark = task_take_mark(t);
    const column *held = NULL;
    assert_ok(column_open(t, older, snapshot_range(older, 0), &(column_key){.path = span_of("by2")},
                          &held));
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, filter_in_a_hurry, (void *)newer), 0);
    pthread_join(other, NULL);
    task_rewind(t, mark);
    mask_of_case(newer, 0);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_wait_for_a_column_ends_at_the_deadline);
    tcase_add_loop_test(tests, chosen_slots_keep_their_order, 0, COUNT_OF(CASES));
    tcase_add_loop_test(tests, each_snapshot_has_its_own_mask_and_keeps_it, 0, COUNT_OF(CASES));
    tcase_add_loop_test(tests, a_column_resumes_after_memory_ran_out, 0, COUNT_OF(CASES));
}
