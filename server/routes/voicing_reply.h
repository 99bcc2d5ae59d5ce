/* Voicings as JSON, or as boxes for a terminal. */
#pragma once

#include "core/voicing/progression.h"
#include "server/routes/voicing_input.h"

status reply_voicings(task *t, const inquiry *in, const voicing_query *query,
                      const voicing_hit *hits, size_t count);
status reply_progression(task *t, const inquiry *in, const voicing_query *query,
                         const progression_path *path);
/* `has_chord` says that the voicing is heard as a chord that the request gave. */
status reply_voicing(task *t, const inquiry *in, const voicing *v, bool has_chord);
