#pragma once

#include "core/query/query.h"

/* Reads the `formula` and the `defaults` of a query. */
status read_formula(task *t, const json *query, formula_stage *out);
