/* An entry in the list of collections or of decoders. */
#pragma once

#include "core/json/writer.h"

/* `damage` is NULL for one that loaded. */
static inline void put_listed(json_writer *w, const char *name, const char *damage) {
    json_begin_object(w);
    json_put_string(json_name(w, "name"), name);
    if (damage) {
        json_put_string(json_name(w, "damage"), damage);
    }
    json_end_object(w);
}
