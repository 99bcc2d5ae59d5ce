/* The collection below HTTP: snapshots, rollbacks, interleaved imports and compaction. */
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>

#include "core/base/bitmap.h"
#include "core/collection/catalog.h"
#include "core/collection/collection_state.h"
#include "tests/unit/unit.h"

static const vector_spec specs[] = {{"dense", DISTANCE_DOT, .size = 2},
                                    {"leaves", DISTANCE_LEAF, .size = 2}};
static catalog *cat;
static collection *c;

static void close_catalog(void *opened) {
    catalog_close(opened);
}

static void open_catalog(void) {
    assert_ok(catalog_open(t, &(catalog_options){.folder = test_folder()}, &cat));
    assert_ok(task_defer(t, close_catalog, cat));
}

static void create(void) {
    open_catalog();
    assert_ok(catalog_create(t, cat, &(collection_plan){"c", specs, COUNT_OF(specs), NULL, NULL}));
    assert_ok(catalog_find(t, cat, "c", &c));
}

static void restart(void) {
    task_finish(t);
    open_catalog();
    assert_ok(catalog_find(t, cat, "c", &c));
}

/* Both vectors hold `value`. */
static point_input make_point(task *owner, uint64_t id, uint32_t value, const char *payload) {
    struct {
        const void *vectors[2];
        float dense[2];
        uint32_t leaves[2];
    } *cells = task_allocate_zeroed(owner, 1, sizeof *cells);
    ck_assert(cells);
    cells->dense[0] = (float)value;
    cells->leaves[0] = value;
    cells->vectors[0] = cells->dense;
    cells->vectors[1] = cells->leaves;
    return (point_input){point_id_of(id), span_of(payload), cells->vectors};
}

static void apply(edit change) {
    assert_ok(collection_edit(t, c, &change, 1, NULL));
}

static void upsert(uint64_t id, uint32_t value, const char *payload) {
    point_input p = make_point(t, id, value, payload);
    apply((edit){.kind = EDIT_UPSERT, .points = &p, .point_count = 1});
}

static void add_to(import *running, uint64_t id, uint32_t value) {
    point_input p = make_point(t, id, value, "");
    assert_ok(import_add(t, running, &p, 1));
}

static void remove_point(uint64_t id) {
    point_id target = point_id_of(id);
    apply((edit){.kind = EDIT_DELETE, .ids = &target, .id_count = 1});
}

static void set_payload(uint64_t id, const char *fields) {
    point_id target = point_id_of(id);
    apply((edit){
        .kind = EDIT_SET_PAYLOAD, .ids = &target, .id_count = 1, .payload = span_of(fields)});
}

static const snapshot *now(void) {
    const snapshot *s = NULL;
    assert_ok(collection_snapshot(t, c, &s));
    return s;
}

static const filter *parse_filter(const char *text) {
    const json *node = NULL;
    const filter *f = NULL;
    assert_ok(json_parse(t, span_of(text), &node));
    assert_ok(filter_parse(t, node, &f));
    return f;
}

/* "id=value{payload}" for each live row of a vector, in the order that breaks ties. */
static const char *describe(const snapshot *s, size_t index) {
    const vector_field *field = snapshot_field_at(s, index);
    buffer *text = NULL;
    row_mask live;
    assert_ok(buffer_create(t, &text));
    assert_ok(snapshot_live_rows(t, s, field, &live));
    for (uint32_t row = 0; row < field->view->rows; row++) {
        if (live.bits && !bitmap_get(live.bits, row)) {
            continue;
        }
        union {
            float dense[2];
            uint32_t leaves[2];
        } cells;
        field->view->kind->read(field->view, row, 1, &cells);
        uint32_t slot = snapshot_slot_of_row(s, field, row);
        point p = snapshot_point(s, slot);
        ck_assert_uint_eq(snapshot_find(s, p.id), slot);
        buffer_printf(text, "%s%u=%u%.*s", text->size ? " " : "", (unsigned)p.id.low,
                      index == 0 ? (unsigned)cells.dense[0] : cells.leaves[0], (int)p.payload.size,
                      p.payload.data);
    }
    return task_copy_text(t, buffer_span(text));
}

static void assert_rows(const snapshot *s, const char *expected) {
    ck_assert_str_eq(describe(s, 0), expected);
    ck_assert_str_eq(describe(s, 1), expected);
}

START_TEST(a_snapshot_never_changes) {
    create();
    upsert(1, 10, "{\"a\":1}");
    upsert(2, 300, "");
    upsert(3, 70000, "");
    const snapshot *before = now();
    set_payload(1, "{\"a\":2}");
    upsert(2, 21, "");
    remove_point(3);
    upsert(4, 70000, "");
    assert_ok(upkeep_compact(t, &c->upkeep, true));
    assert_rows(before, "1=10{\"a\":1} 2=300 3=70000");
    ck_assert_uint_eq(snapshot_find(before, point_id_of(4)), NO_SLOT);
    assert_rows(now(), "1=10{\"a\":2} 2=21 4=70000");
    ck_assert_uint_eq(contents_manifest(c->writer.contents)->entries[0]->segment->slot_count, 3);
}
END_TEST

START_TEST(compaction_keeps_each_vectors_own_order) {
    create();
    upsert(1, 1, "");
    upsert(2, 2, "");
    upsert(3, 3, "");
    point_input p = make_point(t, 1, 9, "");
    p.vectors = (const void *[]){NULL, p.vectors[1]};
    apply((edit){.kind = EDIT_UPDATE_VECTORS, .points = &p, .point_count = 1});
    point_id two = point_id_of(2);
    const char *name = "dense";
    apply((edit){
        .kind = EDIT_DELETE_VECTORS, .ids = &two, .id_count = 1, .names = &name, .name_count = 1});
    assert_ok(collection_declare_key(t, c, "k", span_of("\"keyword\"")));
    for (int round = 0; round < 4; round++) {
        ck_assert_str_eq(describe(now(), 0), "1=1 3=3");
        ck_assert_str_eq(describe(now(), 1), "2=2 3=3 1=9");
        ck_assert_uint_eq(snapshot_point(now(), snapshot_find(now(), two)).version, 5);
        ck_assert(span_equals(snapshot_payload_schema(now()), span_of("{\"k\":\"keyword\"}")));
        if (round == 1) {
            assert_ok(upkeep_compact(t, &c->upkeep, true));
        } else {
            restart();
        }
    }
}
END_TEST

START_TEST(a_failed_batch_leaves_nothing_even_in_the_columns) {
    create();
    upsert(1, 1, "{\"k\":1}");
    const filter *sevens = parse_filter("{\"must\":{\"key\":\"k\",\"match\":{\"value\":7}}}");
    point_input points[] = {make_point(t, 2, 2, "{\"k\":7}"), make_point(t, 1, 5, "")};
    point_id missing = point_id_of(99);
    edit batch[] = {{.kind = EDIT_UPSERT, .points = points, .point_count = 2},
                    {.kind = EDIT_DELETE, .filter = sevens},
                    {.kind = EDIT_OVERWRITE_PAYLOAD, .ids = &missing, .id_count = 1}};
    assert_fails(collection_edit(t, c, batch, 3, NULL), STATUS_NOT_FOUND, "99");
    assert_rows(now(), "1=1{\"k\":1}");
    upsert(3, 3, "{\"k\":8}");
    apply(batch[1]);
    assert_rows(now(), "1=1{\"k\":1} 3=3{\"k\":8}");
    assert_ok(collection_edit(t, c, batch, 2, NULL));
    restart();
    assert_rows(now(), "3=3{\"k\":8} 1=5");
}
END_TEST

START_TEST(an_import_takes_its_place_when_it_is_committed) {
    create();
    import *kept = NULL;
    import *lost = NULL;
    uint64_t first_ids[2];
    upsert(7, 0, "");
    assert_ok(import_begin(t, c, IMPORT_REPLACE, &kept));
    assert_ok(import_begin(t, c, IMPORT_REPLACE, &lost));
    assert_ok(import_reserve_ids(t, kept, 2, &first_ids[0]));
    assert_ok(import_reserve_ids(t, lost, 1, &first_ids[1]));
    ck_assert(first_ids[0] == 8 && first_ids[1] == 10);
    add_to(kept, 8, 1);
    add_to(lost, 10, 2);
    upsert(1, 3, "");
    add_to(kept, 9, 4);
    upsert(9, 5, "");
    const snapshot *before = now();
    assert_ok(import_commit(t, kept));
    assert_rows(before, "7=0 1=3 9=5");
    assert_rows(now(), "7=0 1=3 8=1 9=4");
    restart();
    assert_rows(now(), "7=0 1=3 8=1 9=4");
    remove_point(9);
    assert_ok(import_begin(t, c, IMPORT_REPLACE, &kept));
    assert_ok(import_reserve_ids(t, kept, 1, &first_ids[0]));
    ck_assert_uint_eq(first_ids[0], 9);
}
END_TEST

static size_t bytes_seen;

static int add_file(const char *path, const struct stat *file, int type, struct FTW *where) {
    (void)path, (void)where;
    bytes_seen += type == FTW_F ? (size_t)file->st_size : 0;
    return 0;
}

static size_t bytes_in_folder(void) {
    bytes_seen = 0;
    ck_assert_int_eq(nftw(test_folder(), add_file, 4, 0), 0);
    return bytes_seen;
}

START_TEST(a_failed_import_gives_its_disk_space_back) {
    enum { PAYLOAD_BYTES = 900000 };
    create();
    const char *payload = task_format(t, "{%*s}", PAYLOAD_BYTES, "");
    point_input p = make_point(t, 1, 1, payload);
    import *lost = NULL;
    collection_usage usage;
    task_mark mark = task_take_mark(t);
    assert_ok(import_begin(t, c, IMPORT_REPLACE, &lost));
    for (size_t i = 0; i < 8; i++) {
        assert_ok(import_add(t, lost, &p, 1));
    }
    ck_assert_uint_gt(bytes_in_folder(), 4 * (size_t)PAYLOAD_BYTES);
    task_rewind(t, mark);
    assert_ok(collection_read_usage(t, c, &usage));
    ck_assert_uint_eq(usage.points + usage.importing_rows, 0);
    ck_assert_uint_lt(bytes_in_folder(), PAYLOAD_BYTES);
}
END_TEST

START_TEST(a_merge_sees_the_writes_made_while_it_ran) {
    create();
    upsert(1, 1, "");
    upsert(2, 2, "");
    import *merges[2];
    point_input labels[] = {{point_id_of(1), span_of("{\"b\":2}"), NULL},
                            {point_id_of(2), span_of("{\"b\":3}"), NULL}};
    for (size_t i = 0; i < COUNT_OF(merges); i++) {
        assert_ok(import_begin(t, c, IMPORT_MERGE, &merges[i]));
        assert_ok(import_add(t, merges[i], labels, 2));
    }
    set_payload(1, "{\"a\":1}");
    remove_point(2);
    assert_fails(import_commit(t, merges[0]), STATUS_NOT_FOUND, "id 2");
    assert_rows(now(), "1=1{\"a\":1}");
    upsert(2, 5, "");
    assert_ok(import_commit(t, merges[1]));
    restart();
    assert_rows(now(), "1=1{\"a\":1,\"b\":2} 2=5{\"b\":3}");
}
END_TEST

static void upsert_scattered(size_t first, size_t count) {
    point_input *points = NULL;
    assert_ok(TASK_NEW(t, points, count));
    for (size_t i = 0; i < count; i++) {
        points[i] = make_point(t, (first + i) * 7919 % 3001, 1, "");
    }
    apply((edit){.kind = EDIT_UPSERT, .points = points, .point_count = count});
}

static size_t count_by_pages(const snapshot *s) {
    point_id first = point_id_of(0);
    size_t seen = 0;
    for (size_t count = 1; count > 0; seen += count) {
        uint32_t *slots = NULL;
        assert_ok(snapshot_slots_by_id(t, s, &(id_range){&first, NULL, 97}, &slots, &count));
        for (size_t i = 0; i < count; i++) {
            point_id id = snapshot_point_id(s, slots[i]);
            ck_assert(id.low >= first.low && snapshot_find(s, id) == slots[i]);
            first.low = id.low + 1;
        }
    }
    return seen;
}

START_TEST(pages_and_row_bitmaps_agree_with_single_lookups) {
    create();
    upsert_scattered(0, 2000);
    const snapshot *early = now();
    set_payload(0, "{\"a\":1}");
    upsert_scattered(1900, 300);
    ck_assert_uint_eq(count_by_pages(early), 2000);
    ck_assert_uint_eq(count_by_pages(now()), 2200);
    upsert_scattered(2200, 1500);
    const snapshot *s = now();
    ck_assert_uint_eq(count_by_pages(s), 3001);
    ck_assert_uint_eq(count_by_pages(early), 2000);

    const vector_field *field = snapshot_field_at(s, 0);
    const uint64_t *slots = NULL;
    uint64_t *rows = NULL;
    row_mask live;
    assert_ok(snapshot_live_slots(t, s, &slots));
    assert_ok(snapshot_live_rows(t, s, field, &live));
    assert_ok(TASK_NEW(t, rows, bitmap_words(field->view->rows)));
    snapshot_rows_of_slots(s, field, slots, rows);
    ck_assert_mem_eq(rows, live.bits, bitmap_words(field->view->rows) * sizeof *rows);
}
END_TEST

START_TEST(a_write_without_memory_changes_nothing) {
    create();
    upsert(1, 1, "");
    point_input *points = NULL;
    assert_ok(TASK_NEW(t, points, 3000));
    for (uint32_t i = 0; i < 3000; i++) {
        points[i] = make_point(t, i, i, "{\"some\":\"text\"}");
    }
    edit many = {.kind = EDIT_UPSERT, .points = points, .point_count = 3000};
    size_t failures = 0;
    for (size_t room = 1000;; room += room / 4, failures++) {
        memory_set_limit(memory_in_use() + room);
        status result = collection_edit(t, c, &many, 1, NULL);
        memory_set_limit(0);
        if (result == STATUS_OK) {
            break;
        }
        ck_assert_int_eq(result, STATUS_NO_MEMORY);
        upsert(1, 1, "");
        assert_rows(now(), "1=1");
    }
    ck_assert_uint_gt(failures, 10);
    restart();
    ck_assert_uint_eq(snapshot_point_count(now()), 3000);
}
END_TEST

/* Each has a true checksum, as a file made on purpose would. */
START_TEST(a_record_that_lies_is_damage) {
    static const struct {
        change_kind change;
        uint32_t rows[2];
        size_t dense_rows;
    } lies[] = {{CHANGE_PUT, {ROW_NEXT, ROW_ABSENT}, 0}, {CHANGE_PUT, {0, ROW_ABSENT}, 1},
                {CHANGE_PUT, {1, ROW_ABSENT}, 1},        {CHANGE_PUT, {ROW_NEXT, ROW_ABSENT}, 2},
                {CHANGE_KEEP, {ROW_KEPT, ROW_KEPT}, 0},  {7, {ROW_ABSENT, ROW_ABSENT}, 0}};
    create();
    record_builder b;
    record r;
    packed_record packed;
    uint64_t sequence = 0;
    assert_ok(record_builder_start(t, c->layout, &b));
    for (size_t i = 0; i < lies[_i].dense_rows; i++) {
        memset(record_add_rows(&b, 0, 1), 0, row_bytes(&specs[0]));
    }
    record_add_change(&b, &(change){.kind = lies[_i].change, .rows = (uint32_t *)lies[_i].rows});
    assert_ok(record_builder_take(t, &b, &r));
    assert_ok(record_pack(t, c->layout, &r, &packed));
    assert_ok(collection_file_append(t, c->writer.contents->db, &sequence, &packed));
    task_finish(t);
    open_catalog();
    assert_fails(catalog_find(t, cat, "c", &c), STATUS_DAMAGED, "damaged");
}
END_TEST

enum { WRITERS = 4, WRITES = 150, PAYLOAD_BYTES = 8000 };

/* Overwrites two points at a time, so a reader must find them at one version. */
static void *overwrite_pair(void *first_id) {
    uint64_t id = *(const uint64_t *)first_id;
    char payload[PAYLOAD_BYTES + 1];
    snprintf(payload, sizeof payload, "{%*s}", PAYLOAD_BYTES - 2, "");
    task own;
    task_start(&own, &test_runtime);
    for (uint32_t value = 1; value <= WRITES; value++) {
        point_input pair[] = {make_point(&own, id, value, value < WRITES ? payload : ""),
                              make_point(&own, id + 1, value, "")};
        edit write = {.kind = EDIT_UPSERT, .points = pair, .point_count = 2};
        const snapshot *s = NULL;
        ck_assert_int_eq(collection_edit(&own, c, &write, 1, NULL), STATUS_OK);
        ck_assert_int_eq(collection_snapshot(&own, c, &s), STATUS_OK);
        uint64_t other = (id + 2) % (2 * (uint64_t)WRITERS);
        uint32_t slots[] = {snapshot_find(s, point_id_of(other)),
                            snapshot_find(s, point_id_of(other + 1))};
        ck_assert(slots[0] == NO_SLOT
                      ? slots[1] == NO_SLOT
                      : snapshot_point(s, slots[0]).version == snapshot_point(s, slots[1]).version);
        task_finish(&own);
    }
    return NULL;
}

START_TEST(writers_and_compaction_run_together) {
    create();
    pthread_t threads[WRITERS];
    uint64_t ids[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        ids[i] = 2 * i;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, overwrite_pair, &ids[i]), 0);
    }
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    while (upkeep_is_pending(&c->upkeep)) {
        sched_yield();
    }
    ck_assert_uint_lt(snapshot_slot_count(now()), 2 * (size_t)WRITERS * WRITES);
    char before[256];
    snprintf(before, sizeof before, "%s", describe(now(), 0));
    ck_assert(strstr(before, "0=150 1=150") && strstr(before, "6=150 7=150"));
    restart();
    assert_rows(now(), before);
}
END_TEST

START_TEST(ids_parse_and_print) {
    point_id id;
    char text[POINT_ID_TEXT_BYTES];
    assert_ok(point_id_parse(t, span_of("18446744073709551615"), &id));
    ck_assert_str_eq(point_id_format(id, text), "18446744073709551615");
    assert_ok(point_id_parse(t, span_of("0123456789ABCDEF0123456789abcdef"), &id));
    ck_assert_str_eq(point_id_format(id, text), "01234567-89ab-cdef-0123-456789abcdef");
    const char *bad[] = {"", "-1", "1.5", "18446744073709551616",
                         "0123456789abcdef0123456789abcdeg"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_fails(point_id_parse(t, span_of(bad[i]), &id), STATUS_INVALID, "UUID");
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_snapshot_never_changes);
    tcase_add_test(tests, compaction_keeps_each_vectors_own_order);
    tcase_add_test(tests, a_failed_batch_leaves_nothing_even_in_the_columns);
    tcase_add_test(tests, an_import_takes_its_place_when_it_is_committed);
    tcase_add_test(tests, a_failed_import_gives_its_disk_space_back);
    tcase_add_test(tests, a_merge_sees_the_writes_made_while_it_ran);
    tcase_add_test(tests, pages_and_row_bitmaps_agree_with_single_lookups);
    tcase_add_test(tests, a_write_without_memory_changes_nothing);
    tcase_add_loop_test(tests, a_record_that_lies_is_damage, 0, 6);
    tcase_add_test(tests, writers_and_compaction_run_together);
    tcase_add_test(tests, ids_parse_and_print);
}
