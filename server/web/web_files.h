/* The files of this folder, embedded by embed.cmake. */
#pragma once

#include "core/base/common.h"

typedef struct {
    const char *name;
    span content;
} web_file;

/* Ended by a zeroed entry. */
extern const web_file web_files[];
