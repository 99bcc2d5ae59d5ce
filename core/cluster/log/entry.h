/* What the log holds. An entry is cut into as many messages as it needs. */
#pragma once

#include "core/base/wire.h"
#include "core/collection/aliases.h"
#include "core/store/replicator.h"

/* These numbers are stored. apply.c reads each kind's body. */
typedef enum {
    ENTRY_BARRIER,
    ENTRY_REPORT,
    ENTRY_FORGET,
    /* Sessions. */
    ENTRY_CLAIM_TURN,
    ENTRY_OPEN_DRAFT,
    ENTRY_BEGIN_IMPORT,
    ENTRY_RESERVE_IDS,
    ENTRY_ADD_SLICE,
    ENTRY_END_SESSION,
    /* These count only at the head of their collection or decoder. */
    ENTRY_WRITE,
    ENTRY_SHOW_IMPORT,
    ENTRY_CHANGE_VECTORS,
    ENTRY_APPEND_TO_DECODER,
    /* These count only at the head of the catalog. Doing one twice in a row does no harm. */
    ENTRY_INSTALL,
    ENTRY_DROP,
    ENTRY_SET_ALIASES,
    ENTRY_PUT_DECODER,
    ENTRY_DROP_DECODER,
    ENTRY_KINDS
} entry_kind;

typedef struct {
    entry_kind kind;
    const char *name; /* NULL is the same as "" */
    log_head base;
    uint64_t draft;   /* the session of the draft that it is about, in place of the name */
    uint64_t session; /* that it opens, adds to or ends */
    uint64_t slice;   /* how many of an import come before it */
    uint64_t turn;    /* a session that ends if this counts */
    span body;
} entry;

status entry_encode(task *t, const entry *e, span *out);
/* It borrows the bytes. */
status entry_decode(task *t, span bytes, entry *out);

/* One message. */
typedef struct {
    uint64_t cluster_id, writer, id; /* the writer's run, and its number for the entry */
    uint64_t offset, total;
    span bytes;
} fragment;

/* The most bytes of an entry that a message holds. */
enum { FRAGMENT_BYTES = 960 << 10 };

status fragment_encode(task *t, const fragment *f, span *out);
/* STATUS_INVALID if akin did not write it, and STATUS_IO if a newer version did. */
status fragment_decode(task *t, span message, fragment *out);

void put_head(buffer *out, log_head head);
log_head take_head(wire_reader *in);
void put_aliases(buffer *out, const alias *aliases, size_t count);
status take_aliases(task *t, wire_reader *in, alias **aliases, size_t *count);
