#pragma once

#include "core/base/common.h"

/* Microseconds since 1970 of an RFC 3339 date-time. The zone (UTC by default), the seconds or the
 * whole time may be left out, a space may stand for the T, and leading zeros are optional. */
bool datetime_parse(span text, int64_t *microseconds);
