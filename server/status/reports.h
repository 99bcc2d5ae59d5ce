/* What is wrong, and the counters: as JSON for people and as text for Prometheus. */
#pragma once

#include "server/http/request.h"

status report_health(task *t, request *r);
status report_stats(task *t, request *r);
status report_metrics(task *t, request *r);
