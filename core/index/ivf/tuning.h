/* Chooses an index's default probes and rescoring by measuring recall against exact search. */
#pragma once

#include "core/index/ivf/probing.h"

/* Sets the facts' probes, rescore and recall, using the given live rows as queries. */
status tune_index(task *t, const indexed_rows *rows, const row_mask *live, const uint32_t *queries,
                  size_t count, index_facts *facts);
