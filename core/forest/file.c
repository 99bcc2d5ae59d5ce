#include "core/forest/file.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/forest/builder.h"
#include "core/forest/ubjson.h"
#include "core/json/text.h"

#define WANTED "expected an XGBoost model (JSON or UBJSON) or a LightGBM model (text), got "
#define SAVE_IT ": load it in its library, and send the file that the booster's save_model() writes"
#define SEND_LEAVES ": work out each row's leaves with its own library, and send those"
#define IS_DATA ": if it holds rows, load it with `akin-load FILE COLLECTION`"
#define PICKLE                                                                                     \
    "a Python pickle or joblib file" SAVE_IT ", or for scikit-learn the leaves of apply()"
#define OLD_BINARY                                                                                 \
    "XGBoost's old binary format: load it in XGBoost 1.0 to 3.0, and call "                        \
    "save_model(\"model.json\")"

static const struct {
    const char *mark, *description;
} by_start[] = {
    {"binf", OLD_BINARY},
    {"CONFIG-offset:", OLD_BINARY},
    {"\x80\x02", PICKLE},
    {"\x80\x03", PICKLE},
    {"\x80\x04", PICKLE},
    {"\x80\x05", PICKLE},
    {"\x78\x5e", PICKLE},
    {"\x78\x9c", PICKLE},
    {"\x78\xda", PICKLE},
    {"\x1f\x8b", "a gzip file: add the header `Content-Encoding: gzip`; if it is R's .rds, send "
                 "what xgb.save() or lgb.save() writes"},
    {"PK\x03\x04", "a zip archive: send the model file inside it"},
    {"\xff\xfe", "UTF-16 text: send the file as it was saved, or as UTF-8"},
    {"\xfe\xff", "UTF-16 text: send the file as it was saved, or as UTF-8"},
    {"PAR1", "a Parquet file" IS_DATA},
    {"ARROW1", "an Arrow file" IS_DATA},
    {"\x89HDF", "an HDF5 file" IS_DATA},
    {"\x93NUMPY", "a .npy file: send it to points/import"},
    {"CBM1", "a CatBoost model" SEND_LEAVES},
    {"<", "XML, such as PMML" SEND_LEAVES},
    {"\x08", "what may be an ONNX model" SEND_LEAVES},
    {"booster[", "the text of XGBoost's dump_model()" SAVE_IT},
    {"0:[", "the text of XGBoost's dump_model()" SAVE_IT},
    {"[", "a JSON array, as XGBoost's dump_model() writes" SAVE_IT},
    {"version https://git-lfs", "a Git LFS pointer: fetch the model with `git lfs pull`"}};

/* The old binary format has no mark of its own, but names its booster near the start. */
static status refuse_file(task *t, span file) {
    size_t head = min_size(file.size, 512);
    if (memchr(file.data, 0, head) &&
        (memmem(file.data, head, "\0gbtree", 7) || memmem(file.data, head, "\0dart", 5))) {
        return fail(t, STATUS_INVALID, WANTED OLD_BINARY);
    }
    for (size_t i = 0; i < COUNT_OF(by_start); i++) {
        if (span_starts_with(file, by_start[i].mark)) {
            return fail(t, STATUS_INVALID, WANTED "%s", by_start[i].description);
        }
    }
    return fail(t, STATUS_INVALID, WANTED "a file that begins `%s`" SAVE_IT,
                excerpt_of((span){file.data, min_size(file.size, 20)}).text);
}

static status read_any(task *t, span file, forest_model *model, size_t *trees) {
    if (ubjson_is_object(file)) {
        TRY(ubjson_to_json(t, file, &file));
    }
    span start = span_after(file, span_starts_with(file, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
    while (start.size > 0 && start.data[0] && strchr(" \t\r\n", start.data[0])) {
        start = span_after(start, 1);
    }
    if (span_starts_with(start, "{")) {
        return xgboost_read(t, file, model, trees);
    }
    if (span_starts_with(start, "tree")) {
        return lightgbm_read(t, start, model, trees);
    }
    return start.size > 0 ? refuse_file(t, start) : fail(t, STATUS_INVALID, WANTED "none");
}

static status read_model(task *t, span file, size_t wanted, size_t *trees, forest_model **out) {
    forest_model *model = memory_allocate_zeroed(1, sizeof *model);
    if (!model) {
        return fail_memory(t);
    }
    model->trees = wanted;
    model->missing = NAN;
    task_mark mark = task_take_mark(t);
    status outcome = read_any(t, file, model, trees);
    task_rewind(t, mark);
    if (outcome == STATUS_OK && *trees < wanted) {
        outcome = fail(t, STATUS_INVALID, "expected %zu trees, got %zu", wanted, *trees);
    }
    if (outcome != STATUS_OK) {
        forest_model_destroy(model);
        return fail_within(t, outcome, "model");
    }
    *out = model;
    return STATUS_OK;
}

status forest_file_read(task *t, span file, size_t trees, forest_model **out) {
    return read_model(t, file, trees, &(size_t){0}, out);
}

status forest_file_measure(task *t, span file, size_t *trees, size_t *features) {
    forest_model *model = NULL;
    TRY(read_model(t, file, 0, trees, &model));
    *features = model->features;
    forest_model_destroy(model);
    return STATUS_OK;
}
