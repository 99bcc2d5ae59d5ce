/* Every route that the daemon serves. */
#pragma once

#include "server/http/request.h"

/* Ended by NULL. */
extern const route *const route_tables[];
