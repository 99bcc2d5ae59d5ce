/* POST /collections/{name}/points/import: a whole file of points. */
#include "core/json/text.h"
#include "server/formats/import/importer.h"
#include "server/formats/npy_header.h"
#include "server/routes/target.h"

#define COMMON_OPTIONS "mode first_id using input "
#define TEXT_OPTIONS "id_column vector_columns encoding delimiter decimal header skip_rows"

static const struct {
    const char *media_type;
    const import_format *format;
} formats[] = {
    {NPY_MEDIA_TYPE, &npy_import},
    {"application/x-fvecs", &fvecs_import},
    {"text/csv", &csv_import},
    {"application/csv", &csv_import},
    {"text/tab-separated-values", &csv_import},
    {"text/tsv", &csv_import},
    {"application/x-ndjson", &json_lines_import},
    {"application/jsonl", &json_lines_import},
    {"application/x-jsonlines", &json_lines_import},
};

static status choose_format(task *t, const char *media_type, import_request *asked) {
    for (size_t i = 0; media_type && i < COUNT_OF(formats); i++) {
        if (strcmp(media_type, formats[i].media_type) == 0) {
            asked->format = formats[i].format;
            return STATUS_OK;
        }
    }
    return fail(t, STATUS_INVALID,
                "Content-Type: expected application/x-npy, application/x-fvecs, text/csv, "
                "text/tab-separated-values or application/x-ndjson, got %s",
                media_type ? excerpt_of(span_of(media_type)).text : "none");
}

static status read_options(task *t, request *r, import_request *asked) {
    const json *options = NULL;
    TRY(request_parameters_json(t, r, &options));
    const char *known = task_format(t, COMMON_OPTIONS "%s", asked->format->options);
    if (!known) {
        return STATUS_NO_MEMORY;
    }
    TRY(json_only_keys(t, options, request_media_type(r), known));
    int mode = IMPORT_REPLACE;
    int input = 0;
    TRY(json_option_choice(t, options, "mode", "replace merge", &mode));
    TRY(json_option_choice(t, options, "input", "vectors features", &input));
    TRY(json_option_string(t, options, "using", &asked->vector_name));
    asked->mode = (import_mode)mode;
    asked->holds_features = input == 1;
    asked->text = (text_options){.id_column = request_parameter(r, "id_column"),
                                 .vector_columns = request_parameter(r, "vector_columns"),
                                 .encoding = request_parameter(r, "encoding"),
                                 .delimiter = request_parameter(r, "delimiter"),
                                 .decimal = request_parameter(r, "decimal"),
                                 .header = request_parameter(r, "header"),
                                 .skip_rows = request_parameter(r, "skip_rows")};
    const json *first_id = json_get(options, "first_id");
    asked->has_first_id = first_id != NULL;
    return first_id ? json_as_u64(t, first_id, "first_id", &asked->first_id) : STATUS_OK;
}

static status import_points(task *t, request *r) {
    collection *c = NULL;
    TRY(catalog_find(t, request_services(r)->collections, request_path_part(r, "name"), &c));
    import_request asked = {0};
    TRY(choose_format(t, request_media_type(r), &asked));
    TRY(read_options(t, r, &asked));
    asked.source.file = request_body_file(r, &asked.source.size);
    import_outcome outcome;
    TRY(import_file(t, c, &asked, &outcome));

    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_u64(json_name(w, "imported"), outcome.rows);
    if (outcome.has_first_id) {
        json_put_u64(json_name(w, "first_id"), outcome.first_id);
    } else {
        json_put_null(json_name(w, "first_id"));
    }
    json_end_object(w);
    return STATUS_OK;
}

const route import_routes[] = {
    {"POST", "/collections/{name}/points/import", import_points,
     ROUTE_WRITES | ROUTE_SPOOLED | ROUTE_UNTIMED, COMMON_OPTIONS TEXT_OPTIONS},
    {0},
};
