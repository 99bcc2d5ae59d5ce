/* A whole file of points: importing it, or seeing how it would be read. */
#include "core/json/text.h"
#include "server/formats/import/csv_value.h"
#include "server/formats/import/importer.h"
#include "server/formats/npy_header.h"
#include "server/formats/npz.h"
#include "server/routes/target.h"
#include "server/routes/vector_input.h"

#define COMMON_OPTIONS "mode using input dry_run first_id partial "
#define FILE_OPTIONS                                                                               \
    "field id_column vector_columns encoding delimiter decimal header skip_rows quotes thousands"

static const struct {
    const char *media_type;
    const import_format *format;
    char delimiter;
} formats[] = {
    {NPY_MEDIA_TYPE, &npy_import, 0},
    {NPZ_MEDIA_TYPE, &npz_import, 0},
    {"application/x-fvecs", &fvecs_import, 0},
    {"application/x-bvecs", &bvecs_import, 0},
    {"application/x-ivecs", &ivecs_import, 0},
    {"text/csv", &csv_import, 0},
    {"application/csv", &csv_import, 0},
    {"text/tab-separated-values", &csv_import, '\t'},
    {"text/tsv", &csv_import, '\t'},
    {"text/x-word2vec", &word2vec_import, 0},
    {"application/x-ndjson", &json_lines_import, 0},
    {"application/jsonl", &json_lines_import, 0},
    {"application/x-jsonlines", &json_lines_import, 0},
};

typedef struct {
    request *r;
    import_request asked;
} import_call;

static status choose_format(task *t, const char *media_type, import_request *asked) {
    for (size_t i = 0; media_type && i < COUNT_OF(formats); i++) {
        if (strcmp(media_type, formats[i].media_type) == 0) {
            asked->format = formats[i].format;
            asked->options.delimiter = formats[i].delimiter;
            return STATUS_OK;
        }
    }
    TRY(refuse_foreign_format(t, &asked->source, "a Content-Type that can be imported"));
    return fail(
        t, STATUS_INVALID,
        "Content-Type: expected application/x-npy, -npz, -fvecs, -bvecs or -ivecs, text/csv, "
        "text/tab-separated-values, text/x-word2vec or application/x-ndjson, got %s",
        media_type ? excerpt_of(span_of(media_type)).text : "none");
}

/* An absent text leaves *out as it is. */
static status read_answer(task *t, const char *name, const char *text, answer *out) {
    if (text && !csv_is_one_of(span_of(text), "true false present absent")) {
        return fail(t, STATUS_INVALID, "%s: expected true or false, got %s", name,
                    excerpt_of(span_of(text)).text);
    }
    *out = !text ? *out : csv_is_one_of(span_of(text), "true present") ? ANSWER_YES : ANSWER_NO;
    return STATUS_OK;
}

static status read_marks(task *t, const request *r, file_options *out) {
    const char *delimiter = request_parameter(r, "delimiter");
    if (delimiter && !(out->delimiter = delimiter_of(delimiter))) {
        return fail(t, STATUS_INVALID,
                    "delimiter: expected comma, semicolon, tab, pipe or space, got %s",
                    excerpt_of(span_of(delimiter)).text);
    }
    const char *decimal = request_parameter(r, "decimal");
    if (decimal && !csv_is_one_of(span_of(decimal), "comma , point .")) {
        return fail(t, STATUS_INVALID, "decimal: expected point or comma, got %s",
                    excerpt_of(span_of(decimal)).text);
    }
    out->point = !decimal ? '\0' : csv_is_one_of(span_of(decimal), "comma ,") ? ',' : '.';
    return STATUS_OK;
}

/* The query string outranks the parameters of Content-Type. */
static status read_file_options(task *t, request *r, const json *given, file_options *out) {
    const char *header = NULL;
    TRY(request_media_parameter(t, r, "charset", &out->encoding));
    TRY(request_media_parameter(t, r, "header", &header));
    TRY(read_answer(t, "header", header, &out->header));
    TRY(read_answer(t, "header", request_parameter(r, "header"), &out->header));
    TRY(read_answer(t, "quotes", request_parameter(r, "quotes"), &out->quotes));
    TRY(read_answer(t, "thousands", request_parameter(r, "thousands"), &out->thousands));
    const char *encoding = request_parameter(r, "encoding");
    out->encoding = encoding ? encoding : out->encoding;
    out->field = request_parameter(r, "field");
    out->id_column = request_parameter(r, "id_column");
    out->vector_columns = request_parameter(r, "vector_columns");
    out->has_skip_rows = json_get(given, "skip_rows") != NULL;
    TRY(json_option_size(t, given, "skip_rows", &out->skip_rows));
    return read_marks(t, r, out);
}

static status read_options(task *t, request *r, import_request *asked) {
    const json *given = NULL;
    TRY(request_parameters_json(t, r, &given));
    const char *known = task_format(t, COMMON_OPTIONS "%s", asked->format->options);
    if (!known) {
        return STATUS_NO_MEMORY;
    }
    TRY(json_only_keys(t, given, request_media_type(r), known));
    int mode = IMPORT_REPLACE;
    int input = 0;
    TRY(json_option_choice(t, given, "mode", "replace merge", &mode));
    TRY(json_option_choice(t, given, "input", "vectors features", &input));
    TRY(json_option_string(t, given, "using", &asked->vector_name));
    TRY(json_option_bool(t, given, "dry_run", &asked->is_dry_run));
    TRY(json_option_bool(t, given, "partial", &asked->source.is_partial));
    if (asked->source.is_partial && !asked->is_dry_run) {
        return fail(t, STATUS_INVALID, "partial=true needs dry_run=true");
    }
    asked->mode = (import_mode)mode;
    asked->holds_features = input == 1;
    const json *first_id = json_get(given, "first_id");
    asked->has_first_id = first_id != NULL;
    TRY(first_id ? json_as_u64(t, first_id, "first_id", &asked->first_id) : STATUS_OK);
    return read_file_options(t, r, given, &asked->options);
}

static void put_count(json_writer *w, bool is_known, uint64_t count) {
    if (is_known) {
        json_put_u64(w, count);
    } else {
        json_put_null(w);
    }
}

/* The reply is written before the points show, so that an import never succeeds unanswered. */
static status write_reply(task *t, void *context, const import_outcome *outcome) {
    const import_call *call = context;
    const import_request *asked = &call->asked;
    json_writer *w = reply_result(call->r);
    json_begin_object(w);
    json_put_u64(json_name(w, "imported"), asked->is_dry_run ? 0 : outcome->rows);
    put_count(json_name(w, "first_id"), outcome->has_first_id, outcome->first_id);
    if (asked->is_dry_run || asked->format == &csv_import) {
        TRY(document_print(t, asked->read_as, json_name(w, "read_as")));
    }
    if (asked->is_dry_run) {
        json_put_bool(json_name(w, "dry_run"), true);
        json_put_u64(json_name(w, "rows"), outcome->rows);
        put_count(json_name(w, "vector_size"), outcome->vector_size > 0, outcome->vector_size);
        json_put_raw(json_name(w, "preview"), outcome->preview);
    }
    json_end_object(w);
    return reply_reserve(t, call->r, 0);
}

static status read_file(task *t, request *r, collection *c) {
    import_call call = {
        r, {.is_dry_run = !c, .read_ragged = read_vector, .report = write_reply, .context = &call}};
    import_request *asked = &call.asked;
    asked->source.file = request_body_file(r, &asked->source.size);
    asked->source.folder = request_services(r)->folder;
    TRY(choose_format(t, request_media_type(r), asked));
    TRY(read_options(t, r, asked));
    TRY(document_create(t, &asked->read_as));
    document *d = asked->read_as;
    document_string(d, d->root, "format", asked->format->name);
    document_string(d, d->root, "compression", request_was_gzipped(r) ? "gzip" : NULL);
    return import_file(t, c, asked);
}

static status import_points(task *t, request *r) {
    collection *c = NULL;
    TRY(catalog_find(t, request_services(r)->collections, request_path_part(r, "name"), &c));
    return read_file(t, r, c);
}

static status preview_file(task *t, request *r) {
    return read_file(t, r, NULL);
}

/* A preview counts as a write because it too fills the disk. */
enum { UPLOAD = ROUTE_WRITES | ROUTE_SPOOLED | ROUTE_UNTIMED };

const route import_routes[] = {
    {"POST", "/collections/{name}/points/import", import_points, UPLOAD,
     COMMON_OPTIONS FILE_OPTIONS},
    {"POST", "/import/preview", preview_file, UPLOAD | ROUTE_LOCAL,
     "first_id partial " FILE_OPTIONS},
    {0},
};
