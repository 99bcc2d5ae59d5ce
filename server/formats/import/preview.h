/* A row that has been read from a file, as the JSON of a point. */
#pragma once

#include "server/formats/import/reader.h"

void preview_put_point(json_writer *w, const import_plan *plan, const import_slice *slice,
                       size_t row);
