/* Qdrant's payload indexes. Every key can be filtered without one: declaring it only builds its
 * column ahead of the first filter, and lists it in the collection's description. */
#pragma once

#include "server/routes/target.h"

status create_payload_index(task *t, request *r);
status drop_payload_index(task *t, request *r);

status put_payload_schema(task *t, json_writer *w, const snapshot *s);
