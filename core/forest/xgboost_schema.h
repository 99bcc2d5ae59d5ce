/* The names of an XGBoost model's features, and the categories that it records since 3.1. */
#pragma once

#include "core/forest/schema.h"
#include "core/json/json.h"

/* Trees work without a schema, so one that cannot be read is only remembered as its `fault`. */
status xgboost_read_schema(task *t, const json *names, const json *cats, size_t features,
                           feature_schema *out);
