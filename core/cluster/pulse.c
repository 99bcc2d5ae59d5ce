/* Pulses go around the log, so nodes know of each other without a quorum. */
#include <stdio.h>

#include "core/base/log.h"
#include "core/cluster/state.h"

enum { MOST_PULSE_WORDS = 128 };
static const double PULSE_SECONDS = 0.25;
static const double ROLL_CALL_SECONDS = 0.1;
static const double SLOW_ROLL_CALL_SECONDS = 1;
/* The steward reports every second. */
static const double UNACKNOWLEDGED_SECONDS = 3;
/* Ends between two of the bus's resends, lest a server be left just as it acknowledges one. */
static const double SERVER_TRIAL_SECONDS = 1.75;

static void send_pulse(cluster *cl, const node *own, bool is_roll_call) {
    buffer out = {0};
    wire_put(&out, cl->id);
    wire_put(&out, is_roll_call);
    wire_put(&out, cl->answered_twin);
    wire_put(&out, own->run);
    wire_put_text(&out, own->name);
    wire_put(&out, own->shard);
    wire_put(&out, own->state);
    wire_put(&out, own->applied);
    wire_put(&out, own->pins.floor);
    wire_put_array(&out, own->pins.heads, own->pins.count, sizeof *own->pins.heads);
    if (!out.failed) {
        bus_send(cl->bus, bus_subject(cl->bus, "pulse", 0).text, NULL, buffer_span(&out));
    }
    buffer_free(&out);
}

static node read_pulse(wire_reader *in) {
    node heard = {.run = wire_take(in)};
    snprintf(heard.name, sizeof heard.name, "%s", wire_take_text(in));
    heard.shard = (uint32_t)wire_take_below(in, MOST_SHARDS);
    heard.state = (node_state)wire_take_below(in, NODE_STATES);
    heard.applied = wire_take(in);
    heard.pins.floor = wire_take(in);
    const uint64_t *heads = wire_take_list(in, sizeof *heads, &heard.pins.count);
    heard.pins.count = min_size(heard.pins.count, MOST_PINS);
    memcpy(heard.pins.heads, heads, heard.pins.count * sizeof *heads);
    return heard;
}

static void receive(void *context, const bus_message *m) {
    cluster *cl = context;
    uint64_t aligned[MOST_PULSE_WORDS];
    if (m->data.size == 0 || m->data.size > sizeof aligned) {
        return;
    }
    wire_reader in = {.rest = {memcpy(aligned, m->data.data, m->data.size), m->data.size}};
    uint64_t cluster_id = wire_take(&in);
    bool is_roll_call = wire_take(&in);
    uint64_t answered = wire_take(&in);
    node heard = read_pulse(&in);
    if (in.failed || cluster_id != cl->id || heard.run == cl->run) {
        return;
    }
    bool is_twin = strcmp(heard.name, cl->options.node) == 0;
    if (is_twin && is_roll_call) {
        cl->answered_twin = heard.run;
    } else if (is_twin && heard.state != NODE_DOWN) {
        cl->is_name_taken = cl->is_name_taken || answered == cl->run;
        cl->twin_heard_at = clock_seconds();
    }
    bool is_news = !is_twin && !is_roll_call && roster_note_pulse(cl->roster, &heard);
    if (is_news) {
        log_write(LOG_DEBUG, "node %s is %s", heard.name, node_state_phrase(heard.state));
    }
    if (is_roll_call && cl->is_started) {
        routine_wake(&cl->pulse);
    }
}

void pulse_listen(cluster *cl) {
    bus_listen(cl->bus, bus_subject(cl->bus, "pulse", 0), receive, cl);
}

static node own_node(cluster *cl, node_state state) {
    node own = {.shard = cl->options.shard.index,
                .run = cl->run,
                .state = state,
                .applied = cluster_applied(cl)};
    snprintf(own.name, sizeof own.name, "%s", cl->options.node);
    return own;
}

/* Only an answer to this roll call counts: pulses of this node's last run can still be arriving. */
status pulse_check_name(task *t, cluster *cl) {
    node own = own_node(cl, NODE_DOWN);
    send_pulse(cl, &own, true);
    TRY(task_sleep(t, ROLL_CALL_SECONDS));
    if (cl->twin_heard_at > 0 && !cl->is_name_taken) {
        TRY(task_sleep(t, SLOW_ROLL_CALL_SECONDS));
    }
    return !cl->is_name_taken
               ? STATUS_OK
               : fail(t, STATUS_EXISTS,
                      "node: another node named %s is running: give each its own name",
                      cl->options.node);
}

/* A server that is cut off from the others looks just like one that waits for an election. Leaving
 * it costs little, and messages that wait for an answer are sent again by the next. */
static void leave_silent_server(cluster *cl) {
    double now = clock_seconds();
    if (now > cl->stream.acknowledged_at + UNACKNOWLEDGED_SECONDS &&
        now > cl->changed_server_at + SERVER_TRIAL_SECONDS) {
        cl->changed_server_at = now;
        bus_change_server(cl->bus);
    }
}

/* A node that is not serving holds no snapshots for reads that it has yet to begin. */
double pulse_round(task *t, void *context) {
    cluster *cl = context;
    node own = own_node(cl, cluster_state(cl));
    own.pins.floor = own.state == NODE_READY ? own.applied : UINT64_MAX;
    history_list_pins(cl->history, &own.pins);
    roster_note_pulse(cl->roster, &own);
    send_pulse(cl, &own, false);
    channel_set_pulse(t, cl->channels);
    if (own.state != NODE_STALLED || cl->is_verified) {
        leave_silent_server(cl);
    }
    return PULSE_SECONDS;
}

void pulse_leave(cluster *cl) {
    node own = own_node(cl, NODE_DOWN);
    send_pulse(cl, &own, false);
}
