/* The collections or the decoders of a data folder, by name. Any thread may call. Finding a name
 * never waits for a change, and changes to different names do not wait for each other. */
#pragma once

#include "core/store/database.h"

typedef struct registry registry;

typedef struct {
    stored_kind kind;
    const char *noun; /* "Collection", in messages */
    /* Any thread. Retaining happens under the registry's lock, so it may only count. */
    void (*retain)(void *object);
    void (*release)(void *object);
} registry_type;

/* The caller owns the registry. Destroying it releases every object. */
status registry_create(task *t, const registry_type *type, registry **out);
void registry_destroy(registry *r);

/* Gives one reference. STATUS_INVALID means a file from a newer version. */
typedef status registry_loader(task *t, void *context, const char *name, const char *path,
                               void **out);
/* Loads each stored file. A damaged one is logged, left untouched and listed with the reason. A
 * newer format, or a lack of memory or disk, is not damage, and fails the call. */
status registry_load(task *t, registry *r, const char *folder, registry_loader *load,
                     void *context);

/* When no other thread uses the registry, which may be NULL. */
void registry_visit(registry *r, void (*visit)(void *object));

/* The object lasts as long as the task. STATUS_DAMAGED if it did not load. */
status registry_find(task *t, registry *r, const char *name, void **out);

/* One that did not load exists too. */
status registry_has(task *t, registry *r, const char *name, bool *out);

typedef struct {
    const char *name;
    void *object;       /* NULL if it did not load */
    const char *damage; /* why not; else NULL */
} registry_entry;

/* Sorted by name. The objects last as long as the task. */
status registry_list(task *t, registry *r, registry_entry **entries, size_t *count);

/* A name, held by one change at a time: only that change touches the name's file. */
typedef struct {
    const char *name;
    void *object; /* borrowed until registry_put(); NULL if there is none, or it is damaged */
    bool exists;  /* loaded or damaged */
} registry_claim;

/* Waits for the name until the task's deadline, and holds it until the task ends or rewinds. */
status registry_claim_name(task *t, registry *r, const char *name, registry_claim *out);
/* With the name claimed. Takes the caller's reference, and releases the object that was there.
 * NULL removes the name. */
void registry_put(registry *r, const char *name, void *object);

/* Refuses a name that is unfit to be a file's. */
status check_stored_name(task *t, const char *name);
