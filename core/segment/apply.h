/* Records into a generation's tail. A failure leaves it half changed: roll it back, or discard it.
 */
#pragma once

#include "core/segment/generation.h"
#include "core/segment/record.h"

status apply_record(task *t, generation *g, const record *r);
/* What a change makes of the payload before it. The result may borrow from either. */
status change_payload(task *t, const change *c, span before, span *out);

status fail_missing_point(task *t, point_id id);
