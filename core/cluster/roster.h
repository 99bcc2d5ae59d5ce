/* The nodes of a cluster. A node is a member from its first report in the log until it is
 * forgotten, and is up while its pulses are heard. Any thread may call. */
#pragma once

#include "core/base/wire.h"
#include "core/segment/layout.h"

enum { MOST_NODES = 256, NODE_NAME_BYTES = 64, MOST_PINS = 32 };

/* These numbers are sent. */
typedef enum {
    NODE_DOWN,
    NODE_CATCHING_UP,
    NODE_COPYING,
    NODE_STALLED,
    NODE_READY,
    NODE_STATES
} node_state;

/* The snapshots that a node's reads may ask other shards for: those that were current at `floor` or
 * later, and those whose heads have these sequences. */
typedef struct {
    uint64_t floor;
    size_t count;
    uint64_t heads[MOST_PINS];
} pin_set;

typedef struct {
    char name[NODE_NAME_BYTES];
    uint32_t shard;
    bool is_member;
    uint64_t resume; /* the first entry that it would need after a restart */
    /* From its last pulse. */
    uint64_t run, applied;
    node_state state;
    double heard_at;
    pin_set pins;
} node;

static inline bool node_serves_shard(const node *n, size_t shard) {
    return n->shard == shard && n->state != NODE_DOWN && n->state != NODE_COPYING;
}

typedef struct roster roster;

/* It lives in the task. */
status roster_create(task *t, size_t shards, roster **out);
status check_node_name(task *t, const char *name);
const char *node_state_name(node_state state);
/* To follow "is". */
const char *node_state_phrase(node_state state);

/* True if it was not known to be up, in that run and state. */
bool roster_note_pulse(roster *r, const node *heard);
void roster_note_report(roster *r, const char *name, uint32_t shard, uint64_t resume);
void roster_forget(roster *r, const char *name);

/* By name. A node that has fallen silent is NODE_DOWN. */
status roster_list(task *t, roster *r, node **nodes, size_t *count);
/* Infinity for a run that is not known. */
double roster_silence(roster *r, uint64_t run);
/* The ready node with the lowest name, which does what only one node should. Zero if there is none.
 */
uint64_t roster_eldest(roster *r);
/* Whether any node may ask for the snapshot with this head, which a later entry has replaced. */
bool roster_pins(roster *r, uint64_t head, uint64_t replaced_at);
/* The first entry that the log must keep. A node that has been silent for so long is not waited
 * for, if its shard has two other copies. */
uint64_t roster_first_needed(roster *r, double absence_seconds);

/* The members, for a checkpoint. */
void roster_put_members(roster *r, buffer *out);
void roster_take_members(roster *r, wire_reader *in);
