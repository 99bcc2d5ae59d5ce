/* Finding the one large file in a multipart/form-data body, without reading the file itself. */
#pragma once

#include "core/store/archive.h"

/* Narrows `body` to the first part that has a file name, or is named `field`. */
status multipart_find_file(task *t, const char *content_type, const char *field, file_range *body);
