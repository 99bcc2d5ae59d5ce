/* Reads a collection of format 1, which was one SQLite file whose log held everything. */
#pragma once

#include "core/collection/copy.h"

/* The file is not trusted, and not changed. The task holds the draft. */
status format1_read(task *t, collection_host *host, const char *name, database *db,
                    collection **out);
