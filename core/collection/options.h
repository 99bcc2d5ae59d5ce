#pragma once

#include "core/segment/attachment.h"

/* The type of each kind of attachment; NULL for one that this program cannot read. */
typedef const attachment_type *attachment_types[ATTACHMENT_COUNT];

/* What all the collections of a data folder share. */
typedef struct {
    const char *folder;
    attachment_types attachments;
} catalog_options;
