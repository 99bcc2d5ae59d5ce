/* What a snapshot file holds: one collection, one decoder, or all that the server has. */
#pragma once

#include "core/store/archive.h"
#include "server/services.h"

/* Each collection and decoder is as of one moment, though not all of the same. */
status back_up(task *t, const services *s, const archive_owner *owner, const char *path);
/* Each takes the place of any that has its name, whole or not at all. Others stay. */
status restore_backup(task *t, const services *s, const archive_owner *owner, const char *path);
