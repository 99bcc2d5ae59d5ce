/* Turns settings into the running parts. Each lives in the task, which closes them newest first. */
#pragma once

#include "config/settings.h"
#include "server/services.h"

/* Fills in the runtime that the task points to. */
status startup_runtime(task *t, const settings *s, runtime *out);
/* Loads the data folder, and joins the cluster if there is one. */
status startup_services(task *t, const settings *s, runtime *shared, services *out);
/* Only the collections and decoders of another folder, to read them. */
status startup_open_folder(task *t, const char *folder, services *out);

void startup_log_runtime(const task *t);
status startup_log_data(task *t, const services *served);
