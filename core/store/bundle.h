/* Many named members in one file: what a snapshot of the whole server holds. The archive around it
 * has the checksum. */
#pragma once

#include "core/store/folder.h"

/* The numbers are stored. */
typedef enum { MEMBER_COLLECTION, MEMBER_DECODER, MEMBER_ALIAS, MEMBER_KINDS } member_kind;

typedef struct {
    member_kind kind;
    const char *name;
    const char *target; /* of an alias; else empty */
    file_range contents;
} bundle_member;

/* Descriptors are closed with the task. */
status bundle_create(task *t, const char *path, int *bundle);
/* The member's contents are those of the file at `path`, or none if that is NULL. */
status bundle_add(task *t, int bundle, bundle_member member, const char *path);

/* STATUS_NOT_FOUND if the file is no bundle at all. */
status bundle_read(task *t, const char *path, const bundle_member **members, size_t *count);
status bundle_extract(task *t, const bundle_member *member, const char *path);
