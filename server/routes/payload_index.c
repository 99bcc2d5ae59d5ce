#include "server/routes/payload_index.h"

#include "core/payload/path.h"
#include "server/routes/fields.h"
#include "server/routes/point_reply.h"

#define SCHEMA_TYPES "keyword integer float geo text bool datetime uuid"

/* A schema is the name of a type, or an object that has it under `type`. */
static const char *type_of_schema(const json *schema) {
    return json_text(json_type_of(schema) == JSON_OBJECT ? json_get(schema, "type") : schema).data;
}

/* Text is always split into words and put in lower case. */
static status check_text_options(task *t, const json *schema) {
    const char *tokenizer = "word";
    bool lowercase = true;
    bool folds = false;
    TRY(json_option_string(t, schema, "tokenizer", &tokenizer));
    TRY(json_option_bool(t, schema, "lowercase", &lowercase));
    TRY(json_option_bool(t, schema, "ascii_folding", &folds));
    if (strcmp(tokenizer, "word") != 0 || !lowercase || folds || json_get(schema, "stemmer") ||
        json_get(schema, "stopwords")) {
        return fail(t, STATUS_INVALID,
                    "field_schema: text is matched by whole words in lower case; other tokenizers, "
                    "case, ascii_folding, stemmer and stopwords are not supported");
    }
    return STATUS_OK;
}

static status check_schema(task *t, const json *body) {
    const json *schema = json_get(body, "field_schema");
    int type = 0;
    if (!schema || json_type_of(schema) != JSON_OBJECT) {
        TRY(json_expect(t, schema, "field_schema", JSON_STRING));
        return json_option_choice(t, body, "field_schema", SCHEMA_TYPES, &type);
    }
    if (json_holds_non_finite(schema)) {
        return json_refuse(t, schema, "field_schema", "finite numbers");
    }
    TRY(json_expect(t, json_get(schema, "type"), "field_schema.type", JSON_STRING));
    TRY(json_option_choice(t, schema, "type", SCHEMA_TYPES, &type));
    return check_text_options(t, schema);
}

status create_payload_index(task *t, request *r) {
    target aim;
    const json *body = NULL;
    const char *key = NULL;
    size_t points = 0;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "field_name field_schema"));
    TRY(json_as_string(t, json_get(body, "field_name"), "field_name", &key));
    TRY(check_schema(t, body));
    const json *schema = json_get(body, "field_schema");
    TRY(filter_build_column(t, aim.snapshot, key, type_of_schema(schema), &points));
    TRY(collection_declare_key(t, aim.collection, key, json_source(schema)));
    put_update_result(reply_result(r), 0);
    return STATUS_OK;
}

status drop_payload_index(task *t, request *r) {
    target aim;
    const char *key = request_path_part(r, "key");
    TRY(target_open(t, r, &aim));
    TRY(path_check(t, span_of(key)));
    TRY(collection_declare_key(t, aim.collection, key, (span){0}));
    put_update_result(reply_result(r), 0);
    return STATUS_OK;
}

static status put_key_schema(task *t, json_writer *w, const snapshot *s, const json *schema) {
    const char *type = type_of_schema(schema);
    size_t points = 0;
    TRY(filter_build_column(t, s, json_key(schema).data, type, &points));
    json_begin_object(w);
    json_put_string(json_name(w, "data_type"), type);
    if (json_type_of(schema) == JSON_OBJECT) {
        json_put_raw(json_name(w, "params"), json_source(schema));
    }
    json_put_u64(json_name(w, "points"), points);
    json_end_object(w);
    return STATUS_OK;
}

status put_payload_schema(task *t, json_writer *w, const snapshot *s) {
    span declared = snapshot_payload_schema(s);
    const json *keys = NULL;
    const json *first = NULL;
    TRY(json_parse(t, declared.size > 0 ? declared : span_of("{}"), &keys));
    TRY(json_children(t, keys, &first));
    json_begin_object(w);
    JSON_EACH (schema, first) {
        TRY(put_key_schema(t, json_name_span(w, json_key(schema)), s, schema));
    }
    json_end_object(w);
    return STATUS_OK;
}
