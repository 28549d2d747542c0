// Learns whether messages have arrived, at no cost to each of them: every header confirms what has
// come the other way, and only a peer that stays silent is probed. The same counts tell when a
// process may exit, and when it may close its endpoint for a checkpoint. A peer's progress thread
// answers whatever its program is doing.
#include "base/fatal.h"
#include "common/clock.h"
#include "internal.h"
#include "mpit/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define USUAL_PERIOD (400 * MILLISECOND)
#define SHORT_PERIOD (25 * MILLISECOND) // While a thread waits for a flush or a drain.
// A loss that no MPI call has reported within this time ends the job, which could otherwise hang.
#define TIME_TO_REPORT_LOSS (2 * SECOND)

_Atomic bool ofi_has_lost_a_peer;

static const struct peer *unreported_loss;
static int64_t time_since_loss;

static void send_status(struct peer *peer)
{
    peer->must_send_status = true;
    peer_mark_busy(peer);
}

static void probe(struct peer *peer)
{
    peer->wants_reply = true;
    send_status(peer);
}

void status_write(struct peer *peer, struct wire_status *status)
{
    *status = (struct wire_status){.sent = peer->sent,
                                   .seen_epoch = peer->epoch,
                                   .wants_reply = peer->wants_reply,
                                   .is_reading = !list_is_empty(&peer->requested_reads),
                                   .address = network.address};
    if (peer->wants_reply)
        peer->probed = peer->sent;
}

bool status_take(struct peer *peer, const void *body, size_t bytes)
{
    const struct wire_status *status = body;
    if (bytes != sizeof *status || status->address.address_bytes != network.address.address_bytes)
        return false;
    peer_learn_address(peer, &status->address);
    if (status->sent > peer->announced)
        peer->announced = status->sent;
    if (network_is_suspended() && status->seen_epoch == network.epoch && !status->is_reading)
        peer->stopped_for_epoch = network.epoch;
    if (status->wants_reply)
        send_status(peer);
    return true;
}

void status_note_header(struct peer *peer, const struct wire_header *header)
{
    if (unlikely(header->epoch > peer->epoch)) {
        peer->epoch = header->epoch;
        peer->has_answered = true;
        peer_mark_busy(peer);
    }
    if (header->received > peer->confirmed) {
        peer->confirmed = header->received;
        peer->has_answered = true;
        if (unlikely(network.is_awaited))
            mailbox_wake(own_mailbox);
    }
}

// A probe may overtake the messages that it asks about, so it is answered again once they are here.
void status_note_received(struct peer *peer, uint64_t sequence)
{
    if (unlikely(sequence == peer->announced))
        send_status(peer);
}

bool peer_has_packets_to_send(const struct peer *peer)
{
    return !list_is_empty(&peer->packets) || !list_is_empty(&peer->new_reads) ||
           (peer->told_pressure && peer->told_pressure != network.pressure);
}

// Whether the peer has yet to start, or to come back from a checkpoint. Either may take any time.
static bool peer_is_offline(const struct peer *peer)
{
    return !peer->address_epoch || peer->address_epoch < peer->epoch;
}

bool peer_connect(struct peer *peer)
{
    if (network_is_suspended())
        return true;
    if (peer_is_offline(peer) && !peer_look_up(peer))
        return false;
    if (peer->address_epoch > peer->epoch && !peer->was_asked_for_epoch) {
        peer->was_asked_for_epoch = true;
        probe(peer);
    }
    return true;
}

// Whether nothing is on its way between the two processes, and the peer will send nothing more.
static bool peer_is_drained(const struct peer *peer)
{
    return !peer_is_alive(peer) || !peer->is_connected ||
           (peer->stopped_for_epoch == network.epoch && peer->received >= peer->announced &&
            peer->confirmed == peer->sent && list_is_empty(&peer->requested_reads));
}

static void declare_lost(struct peer *peer)
{
    enum { SENTENCE = 400 };
    const int rank = (int)process_id_of(peer->process).rank;
    const char *error = peer->last_error;
    peer->loss = allocate_or_die(SENTENCE);
    if (error && strcmp(error, strerror(EMFILE)) == 0)
        snprintf(peer->loss, SENTENCE,
                 "no file descriptor is left for a connection to rank %d on %s; raise the hard "
                 "limit (ulimit -Hn)",
                 rank, peer->host);
    else
        snprintf(peer->loss, SENTENCE,
                 "rank %d on %s has not answered over the network (%s) for %lld s%s%s; if the "
                 "hosts cannot reach each other there, choose with LUCID_NET_INTERFACE; if it is "
                 "stopped in a debugger, set LUCID_NET_TIMEOUT=0",
                 rank, peer->host, fabric_provider(), (long long)(peer->silence / SECOND),
                 error ? ": " : "", error ? error : "");
    if (!unreported_loss) {
        unreported_loss = peer;
        time_since_loss = 0;
    }
    store_relaxed(&ofi_has_lost_a_peer, true);
    peer_abandon(peer, PEER_LOST);
}

static void check_peer(struct peer *peer, int64_t period)
{
    const bool is_suspended = network_is_suspended();
    const bool needs_reply =
        is_suspended ? !peer_is_drained(peer)
                     : peer->confirmed < peer->sent ||
                           (!peer_accepts_packets(peer) && peer_has_packets_to_send(peer));
    if (needs_reply)
        probe(peer);
    const bool is_waited_for = needs_reply || peer->must_send_status || peer->sends_in_flight ||
                               !list_is_empty(&peer->requested_reads);
    const int64_t before = peer->silence;
    peer->silence = is_waited_for && !peer->has_answered ? before + period : 0;
    peer->has_answered = false;
    // The peer may have ended or moved, so the launcher is asked whenever the silence has doubled.
    if (before && peer->silence && log2_ceiling(peer->silence) > log2_ceiling(before))
        peer_look_up(peer);
    const int64_t limit = setting(net_timeout);
    if (!is_suspended && !peer_is_offline(peer) && limit && peer->silence > limit &&
        peer_is_alive(peer))
        declare_lost(peer);
}

// A provider that cannot accept a connection says nothing, and the peer would blame the network.
static void check_descriptors(void)
{
    static bool has_warned;
    if (descriptors_make_room() || has_warned)
        return;
    has_warned = true;
    warn_user("no file descriptor is left, so no further rank on another host can connect to this "
              "one; raise the hard limit (ulimit -Hn)");
}

// Time is counted in periods, so that the time for which a whole job was stopped does not count.
int64_t liveness_check(void)
{
    static int64_t last_check;
    const int64_t period = network.is_awaited ? SHORT_PERIOD : USUAL_PERIOD, now = clock_now();
    if (now - last_check < period)
        return last_check + period - now;
    last_check = now;
    if (unreported_loss && (time_since_loss += period) > TIME_TO_REPORT_LOSS)
        fatal(1, "%s", unreported_loss->loss);
    check_descriptors();
    peer_for_each (peer)
        if (peer_is_alive(peer) && !network.has_left_launcher)
            check_peer(peer, period);
    return period;
}

bool ofi_is_lost(int process)
{
    WITH_NETWORK_LOCKED();
    return load_relaxed(&peer_of(process)->state) == PEER_LOST;
}

const char *process_report_loss(int process)
{
    WITH_NETWORK_LOCKED();
    const char *sentence = peer_of(process)->loss;
    unreported_loss = NULL;
    return sentence;
}

bool network_knows_ended(int process)
{
    struct peer *peer = peer_of(process);
    if (peer_is_alive(peer) && network.is_open)
        peer_look_up(peer);
    return load_relaxed(&peer->state) == PEER_ENDED;
}

void network_leave_launcher(void)
{
    WITH_NETWORK_LOCKED();
    network.has_left_launcher = true;
}

// Returns whether the test holds for every peer that is alive. It is applied to all of them.
static bool await_all(bool (*test)(struct peer *peer))
{
    WITH_NETWORK_LOCKED();
    bool holds = network.is_open;
    peer_for_each (peer)
        holds &= !peer_is_alive(peer) || test(peer);
    if (!holds && !network.is_awaited)
        progress_wake_within(SHORT_PERIOD);
    network.is_awaited = !holds;
    return holds;
}

static void ask_for_confirmation(struct peer *peer)
{
    if (peer->confirmed < peer->sent && peer->probed < peer->sent)
        probe(peer);
}

// The peer may be waiting for our confirmation just as we wait for its own.
static bool flush(struct peer *peer)
{
    if (list_is_empty(&peer->packets))
        ask_for_confirmation(peer);
    if (peer->reported < peer->received)
        send_status(peer);
    return list_is_empty(&peer->packets) && peer->confirmed == peer->sent &&
           peer->reported == peer->received && !peer->sends_in_flight;
}

bool network_is_flushed(void)
{
    return await_all(flush);
}

static bool drain(struct peer *peer)
{
    ask_for_confirmation(peer);
    return peer_is_drained(peer);
}

bool network_is_drained(void)
{
    return await_all(drain);
}

bool network_is_idle(void)
{
    WITH_NETWORK_LOCKED();
    bool is_idle = network.is_open && !network_is_suspended() && !reads_are_under_way();
    peer_for_each (peer)
        is_idle &= !peer_is_alive(peer) ||
                   (!peer_has_packets_to_send(peer) && peer->confirmed >= peer->last_with_packets);
    return is_idle;
}
