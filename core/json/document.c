#include "core/json/document.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "core/json/number_text.h"
#include "core/json/text.h"

static void *allocate(size_t bytes) {
    return memory_allocate(bytes, 1);
}

static void install_hooks(void) {
    cJSON_InitHooks(&(cJSON_Hooks){allocate, memory_free});
}

static void release_document(void *d) {
    cJSON_Delete(((document *)d)->root);
}

status document_create(task *t, document **out) {
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install_hooks);
    TRY(TASK_NEW(t, *out, 1));
    (*out)->root = cJSON_CreateObject();
    return (*out)->root ? task_defer(t, release_document, *out) : fail_memory(t);
}

static cJSON *add(document *d, cJSON *parent, const char *name, cJSON *item) {
    if (name ? cJSON_AddItemToObject(parent, name, item) : cJSON_AddItemToArray(parent, item)) {
        return item;
    }
    cJSON_Delete(item);
    d->failed = true;
    return NULL;
}

cJSON *document_object(document *d, cJSON *parent, const char *name) {
    return add(d, parent, name, cJSON_CreateObject());
}

cJSON *document_array(document *d, cJSON *parent, const char *name) {
    return add(d, parent, name, cJSON_CreateArray());
}

void document_bool(document *d, cJSON *parent, const char *name, bool value) {
    add(d, parent, name, cJSON_CreateBool(value));
}

void document_u64(document *d, cJSON *parent, const char *name, uint64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    document_raw(d, parent, name, digits);
}

void document_float(document *d, cJSON *parent, const char *name, float value) {
    char digits[NUMBER_TEXT_BYTES + 1] = "null";
    if (isfinite(value)) {
        *format_float(digits, value) = '\0';
    }
    document_raw(d, parent, name, digits);
}

void document_double(document *d, cJSON *parent, const char *name, double value) {
    add(d, parent, name, cJSON_CreateNumber(value));
}

void document_string(document *d, cJSON *parent, const char *name, const char *text) {
    add(d, parent, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void document_raw(document *d, cJSON *parent, const char *name, const char *json_text) {
    add(d, parent, name, cJSON_CreateRaw(json_text));
}

status document_print_open(task *t, const document *d, json_writer *w) {
    char *text = d->failed ? NULL : cJSON_PrintUnformatted(d->root);
    if (!text) {
        return fail_memory(t);
    }
    /* cJSON passes on whatever bytes a string holds. */
    json_put_raw(w, span_of(""));
    for (span rest = {text, strlen(text) - strlen("}")}; rest.size > 0;) {
        size_t good = 0;
        for (size_t length = 1; good < rest.size && length > 0; good += length) {
            length = utf8_sequence_length(span_after(rest, good));
        }
        buffer_append(w->out, rest.data, good);
        buffer_append_text(w->out, good < rest.size ? "\\ufffd" : "");
        rest = span_after(rest, min_size(good + 1, rest.size));
    }
    w->needs_comma = d->root->child != NULL;
    cJSON_free(text);
    return STATUS_OK;
}

status document_print(task *t, const document *d, json_writer *w) {
    TRY(document_print_open(t, d, w));
    json_end_object(w);
    return STATUS_OK;
}
