/* Keeps an index's tuning in a small file beside its others. */
#include "core/index/tuning.h"
#include "core/segment/ordinals.h"
#include "core/store/folder.h"

typedef struct {
    index_tuning tuning;
    uint64_t checksum;
} stored_tuning;

static index_file name_of(const vector_index *index) {
    return (index_file){index->checksum, 0, 0};
}

static uint64_t checksum_of(const vector_index *index, const index_tuning *tuning) {
    return stored_checksum((span){(const char *)tuning, sizeof *tuning}, index->checksum);
}

static status read_file(task *t, vector_index *index, const vector_field *field) {
    stored_tuning stored = {0};
    task_mark mark = task_take_mark(t);
    TRY(index_file_read(t, field, name_of(index), &stored, sizeof stored));
    task_rewind(t, mark);
    index->has_read_tuning = index->is_tuning_saved = true;
    if (stored.checksum == checksum_of(index, &stored.tuning) &&
        stored.tuning.end_ordinal <= ordinals_end(field)) {
        index->tuning = stored.tuning;
    }
    return STATUS_OK;
}

status tuning_get(task *t, vector_index *index, const vector_field *field, index_tuning *out) {
    pthread_mutex_lock(&index->tuning_lock);
    status result = index->has_read_tuning ? STATUS_OK : read_file(t, index, field);
    *out = index->tuning;
    pthread_mutex_unlock(&index->tuning_lock);
    return result;
}

status tuning_save(task *t, vector_index *index, const vector_field *field, index_file *name) {
    pthread_mutex_lock(&index->tuning_lock);
    stored_tuning stored = {index->tuning, checksum_of(index, &index->tuning)};
    bool is_due = index->has_read_tuning && !index->is_tuning_saved;
    index->is_tuning_saved = true;
    pthread_mutex_unlock(&index->tuning_lock);
    *name = name_of(index);
    status result = is_due
                        ? index_file_write(t, field, *name, (span){(char *)&stored, sizeof stored})
                        : STATUS_OK;
    if (result != STATUS_OK) {
        pthread_mutex_lock(&index->tuning_lock);
        index->is_tuning_saved = false;
        pthread_mutex_unlock(&index->tuning_lock);
    }
    return result;
}
