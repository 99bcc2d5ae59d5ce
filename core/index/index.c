/* The table of index kinds, and an index's life whatever its kind. */
#include "core/index/graph/following.h"
#include "core/index/ivf/ivf.h"
#include "core/index/tuning.h"
#include "core/store/database.h"

#define DEFAULT_TYPE "ivf_pq"

static const index_kind *const kinds[] = {&ivf_kind, &graph_kind};

/* Comes before the kind's own stored form, which release 0.1.0 stored alone. */
typedef struct {
    uint64_t layout;
    uint64_t lists, subvectors, bits, keeps_training;
    double recall;
} stored_settings;

enum { SETTINGS_LAYOUT = 100 };

static bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ') {
        if (strcspn(at, " ") == length && memcmp(at, word, length) == 0) {
            return true;
        }
    }
    return false;
}

static const index_kind *kind_of(const char *type) {
    size_t i = 0;
    while (i + 1 < COUNT_OF(kinds) && !has_word(kinds[i]->types, type)) {
        i++;
    }
    return kinds[i];
}

status index_read_type(task *t, const json *request, const char **out) {
    const char *all = kinds[0]->types;
    for (size_t i = 1; all && i < COUNT_OF(kinds); i++) {
        all = task_format(t, "%s %s", all, kinds[i]->types);
    }
    TRY(all ? json_option_choice(t, request, "type", all, &(int){0}) : STATUS_NO_MEMORY);
    *out = DEFAULT_TYPE;
    return json_option_string(t, request, "type", out);
}

bool index_suits(const vector_spec *spec) {
    return !spec_is_ragged(spec) && metric_of(spec->distance)->is_quantisable;
}

status index_check_vector(task *t, const vector_spec *spec) {
    TRY(vector_expect_plain(t, spec, "a vector index"));
    if (!index_suits(spec)) {
        return fail(t, STATUS_INVALID,
                    "expected Cosine, Dot or Euclid vectors, got %s: means do not cluster those, "
                    "and they are always searched exactly",
                    distance_name(spec->distance));
    }
    return STATUS_OK;
}

static bool is_possible_recall(double recall) {
    return recall > 0 && recall < 1;
}

status index_plan(task *t, const vector_field *field, const index_settings *settings,
                  index_description *out) {
    if (!is_possible_recall(settings->recall)) {
        return fail(t, STATUS_INVALID,
                    "recall: expected above 0 and below 1, got %g; for every neighbour, search "
                    "with exact: true",
                    settings->recall);
    }
    if (field->live_rows == 0) {
        return fail(t, STATUS_INVALID,
                    "an index needs at least 1 point to train on, and there are 0");
    }
    return kind_of(settings->type)->plan(t, field, settings, out);
}

static void take_settings(vector_index *index, const stored_settings *stored) {
    index->settings.lists = stored->lists;
    index->settings.subvectors = stored->subvectors;
    index->settings.bits = stored->bits;
    index->settings.recall = stored->recall;
    index->settings.keeps_training = stored->keeps_training != 0;
}

status index_build(task *t, const index_order *order, vector_index **out, span *stored) {
    const index_settings *s = order->settings;
    stored_settings settings = {SETTINGS_LAYOUT, s->lists,          s->subvectors,
                                s->bits,         s->keeps_training, s->recall};
    vector_index *index = NULL;
    span own;
    TRY(kind_of(s->type)->build(t, order, &index, &own));
    char *bytes = task_allocate(t, sizeof settings + own.size, 1);
    if (!bytes) {
        index->kind->destroy(index);
        return STATUS_NO_MEMORY;
    }
    memcpy(mempcpy(bytes, &settings, sizeof settings), own.data, own.size);
    *stored = (span){bytes, sizeof settings + own.size};
    take_settings(index, &settings);
    index->checksum = stored_checksum(*stored, 0);
    *out = index;
    return STATUS_OK;
}

static const index_kind *kind_of_stored(span bytes) {
    uint64_t layout = 0;
    memcpy(&layout, bytes.data, min_size(bytes.size, sizeof layout));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i]->layout == layout) {
            return kinds[i];
        }
    }
    return NULL;
}

static status load(task *t, const vector_spec *spec, span bytes, void **out) {
    stored_settings settings = {0};
    memcpy(&settings, bytes.data, min_size(bytes.size, sizeof settings));
    bool has_settings = settings.layout == SETTINGS_LAYOUT && bytes.size >= sizeof settings &&
                        is_possible_recall(settings.recall);
    span own =
        has_settings ? (span){bytes.data + sizeof settings, bytes.size - sizeof settings} : bytes;
    const index_kind *kind = kind_of_stored(own);
    if (!kind || !index_suits(spec)) {
        return fail(t, STATUS_DAMAGED, "the stored index is of no known kind");
    }
    vector_index *index = NULL;
    TRY(kind->open(t, spec, own, &index));
    if (has_settings) {
        take_settings(index, &settings);
    }
    index->checksum = stored_checksum(bytes, 0);
    *out = index;
    return STATUS_OK;
}

static void destroy(void *object) {
    ((vector_index *)object)->kind->destroy(object);
}

static size_t host_bytes(const void *object) {
    return ((const vector_index *)object)->kind->host_bytes(object);
}

const attachment_type vector_index_attachment = {load, destroy, host_bytes};

const index_settings *index_settings_of(const vector_index *index) {
    return &index->settings;
}

size_t index_file_bytes(const vector_index *index) {
    return index->file_bytes;
}

size_t index_arrays(const vector_index *index, index_array out[INDEX_MOST_ARRAYS]) {
    return index->kind->arrays(index, out);
}

static status count_points(task *t, vector_index *index, const vector_field *field,
                           index_tuning *tuning, size_t *out) {
    index_cover cover;
    row_mask live;
    TRY(tuning_get(t, index, field, tuning));
    TRY(index_cover_rows(t, index, field, tuning->end_ordinal, &cover));
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    *out = live.count - mask_count_from(&live, cover.rows, field->view->rows);
    return STATUS_OK;
}

status index_count_points(task *t, const snapshot *s, size_t *out) {
    *out = 0;
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i)->held;
        vector_index *index = field->attachments[ATTACHMENT_INDEX];
        index_tuning tuning;
        /* Sparse vectors are always in their inverted index. */
        size_t points = field->spec.form == FORM_SPARSE ? field->live_rows : 0;
        TRY(index ? count_points(t, index, field, &tuning, &points) : STATUS_OK);
        *out += points;
    }
    return STATUS_OK;
}

status index_describe(task *t, vector_index *index, const vector_field *field,
                      index_description *out) {
    index_tuning tuning;
    size_t points = 0;
    TRY(count_points(t, index, field, &tuning, &points));
    index->kind->describe(index, tuning.efforts[0], out);
    describe_whole(out, "indexed_points", points);
    /* The other points are scanned, and so are all found. */
    double share = (double)points / (double)max_size(field->live_rows, 1);
    describe_real(out, "recall", points > 0 ? 1 - share * (1 - tuning.recall) : 1);
    describe_real(out, "target_recall", index->settings.recall);
    out->facts[out->count++] =
        (struct index_fact){"retrain", FACT_BOOL, .whole = !index->settings.keeps_training};
    return STATUS_OK;
}

status index_follow(task *t, const vector_field *field) {
    vector_index *index = field->attachments[ATTACHMENT_INDEX];
    task_mark mark = task_take_mark(t);
    TRY(index ? index->kind->extend(t, index, field) : STATUS_OK);
    TRY(index ? tuning_follow(t, index, field) : STATUS_OK);
    task_rewind(t, mark);
    return STATUS_OK;
}

status index_is_stale(task *t, const vector_field *field, bool *out) {
    vector_index *index = field->attachments[ATTACHMENT_INDEX];
    index_tuning tuning;
    TRY(tuning_get(t, index, field, &tuning));
    *out = field->live_rows > 0 && index->kind->is_stale(index, field, &tuning);
    return STATUS_OK;
}

status index_save(task *t, const vector_field *field) {
    vector_index *index = field->attachments[ATTACHMENT_INDEX];
    if (!index) {
        return index_files_keep_only(t, field, NULL, 0);
    }
    index_file *files = NULL;
    index_file *kept = NULL;
    size_t count = 0;
    TRY(index->kind->save(t, index, field, &files, &count));
    if (!files) {
        return STATUS_OK;
    }
    TRY(TASK_RESERVE(t, kept, count + 1));
    memcpy(kept, files, count * sizeof *files);
    TRY(tuning_save(t, index, field, &kept[count]));
    return index_files_keep_only(t, field, kept, count + 1);
}
