/* The table of index kinds. */
#include "core/index/index.h"

#include "core/index/ivf/ivf.h"

#define DEFAULT_TYPE "ivf_pq"

static const index_kind *const kinds[] = {&ivf_kind};

static bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ') {
        if (strcspn(at, " ") == length && memcmp(at, word, length) == 0) {
            return true;
        }
    }
    return false;
}

const index_kind *index_kind_of(const char *type) {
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

status index_check_vector(task *t, const vector_spec *spec) {
    if (!metric_of(spec->distance)->is_quantisable) {
        return fail(t, STATUS_INVALID,
                    "expected Cosine, Dot or Euclid vectors, got %s: means do not cluster those, "
                    "and they are always searched exactly",
                    distance_name(spec->distance));
    }
    return STATUS_OK;
}

static status load(task *t, const vector_spec *spec, span bytes, void **out) {
    uint64_t layout = 0;
    memcpy(&layout, bytes.data, min_size(bytes.size, sizeof layout));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        vector_index *index = NULL;
        if (kinds[i]->layout == layout) {
            TRY(kinds[i]->open(t, spec, bytes, &index));
            *out = index;
            return STATUS_OK;
        }
    }
    return fail(t, STATUS_DAMAGED, "the stored index is of no known kind");
}

static void destroy(void *object) {
    ((vector_index *)object)->kind->destroy(object);
}

static size_t host_bytes(const void *object) {
    return ((const vector_index *)object)->kind->host_bytes(object);
}

const attachment_type vector_index_attachment = {load, destroy, host_bytes};

status search_indexed(task *t, const vector_field *field, const search_params *params,
                      top_query *queries, size_t *count) {
    vector_index *index = field->attachments[ATTACHMENT_INDEX];
    return index && !params->exact ? index->kind->search(t, index, field, params, queries, count)
                                   : STATUS_OK;
}
