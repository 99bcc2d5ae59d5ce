/* Turns settings into the running parts. Each lives in the task, which closes them newest first. */
#pragma once

#include "config/settings.h"
#include "server/services.h"

/* Fills in the runtime that the task points to. */
status startup_runtime(task *t, const settings *s, runtime *out);
/* Loads the data folder. */
status startup_services(task *t, const settings *s, services *out);

void startup_log_runtime(const task *t);
status startup_log_data(task *t, const services *served);
