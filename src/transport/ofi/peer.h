// The state of each peer: a process that this one talks to over the network. Private to this
// folder; the caller holds the network's lock.
//
// A message to an endpoint that is closing for a checkpoint could be lost for good. So each process
// has an *epoch*, which every message carries. It is odd while the process accepts traffic, and is
// incremented when the process suspends and when it resumes. Packets go only to a peer that has
// itself told us an odd epoch, and that peer then does not close until we have confirmed that we
// have seen its next one. See peer_is_drained.
#pragma once

#include "base/lock.h"
#include "fabric.h"

enum peer_state {
    PEER_ALIVE,
    PEER_ENDED, // The launcher has said so.
    PEER_LOST,  // It has left our messages unanswered for too long.
};

struct peer {
    int process;
    _Atomic enum peer_state state; // The core reads this and the other atomics with no lock.
    struct list link;              // Among all peers.
    struct list busy;              // Among those with something to try again, or else empty.

    // How to reach it.
    uint32_t epoch;         // The latest that it has told us, or 0.
    uint32_t address_epoch; // The epoch that `address` is from, or 0 if we have none.
    fi_addr_t address;
    bool is_being_looked_up;
    bool was_asked_for_epoch; // We have asked it, at this address, for its epoch.
    bool is_connected;        // We have told it an odd epoch of ours, so it may send packets to us.
    char host[sizeof((struct boot_address *)0)->host];

    // Sending.
    struct list packets;          // Messages of packets, which wait until the peer accepts them.
    struct list control;          // Other messages and resends, which need only its address.
    _Atomic int64_t queued_bytes; // The memory that `packets` takes.
    _Atomic bool may_overflow;    // A thread has waited long for room in `packets`.
    _Atomic bool is_congested, is_paused; // Its PRESSURE_ flags.
    int out_of_band_count;                // In `control`.
    int sends_in_flight;
    uint64_t sent, confirmed; // The last sequence number used, and the last known to have arrived.
    uint64_t last_with_packets;

    // Receiving.
    uint64_t received; // The last sequence number that has arrived in order.
    uint64_t reported; // The last such number that we have told it.
    struct list early; // Messages that have overtaken others, by sequence number.
    uint8_t told_pressure;

    // Reads of its memory, and writes for its reads of ours.
    struct list new_reads, requested_reads, new_writes;

    // Status messages.
    bool must_send_status, wants_reply;
    uint64_t probed;            // What `sent` was when we last asked for a reply.
    uint64_t announced;         // The highest `sent` that it has told us.
    uint32_t stopped_for_epoch; // Our suspended epoch, once it has seen that and stopped sending.

    // Liveness.
    bool has_answered; // Something that we waited for has come since the last check.
    int64_t silence;
    const char *last_error; // The provider's reason for the last send that failed.
    char *loss;             // Once it is lost, the sentence that says so.
};

// The state that the files of this folder share.
extern struct network {
    struct lock lock; // It guards all of this folder, and may be taken under a channel's lock.
    bool is_open;     // There is an endpoint.
    bool is_awaited;  // A thread waits for a flush or a drain.
    bool has_left_launcher;
    uint8_t pressure; // The PRESSURE_ flags of this process.
    uint32_t epoch;
    struct boot_address address;
    struct list peers, busy_peers;
    struct {
        _Atomic uint64_t peers, look_ups, messages, bytes, fetched_bytes, dropped;
    } counts; // For MPI_T.
} network;

static inline struct peer *peer_after(struct list *link)
{
    return link->next == &network.peers ? NULL : container_of(link->next, struct peer, link);
}

#define peer_for_each(peer) \
    for (struct peer *peer = peer_after(&network.peers); (peer); (peer) = peer_after(&(peer)->link))

// Creates the peer on first use.
struct peer *peer_of(int process);

static inline bool peer_is_alive(const struct peer *peer)
{
    return load_relaxed(&peer->state) == PEER_ALIVE;
}

// Has the next poll call peer_send_queued.
static inline void peer_mark_busy(struct peer *peer)
{
    if (list_is_empty(&peer->busy))
        list_append(&network.busy_peers, &peer->busy);
}

// A suspended peer keeps its address until it closes.
static inline bool peer_has_address(const struct peer *peer)
{
    return peer->address_epoch && peer->address_epoch + 1 >= peer->epoch;
}

static inline bool network_is_suspended(void)
{
    return network.epoch % 2 == 0;
}

static inline bool peer_accepts_packets(const struct peer *peer)
{
    return !network_is_suspended() && peer->epoch && peer->epoch == peer->address_epoch;
}

// Fills in the fields that say who sends the message, and to whom.
void peer_fill_header(const struct peer *peer, struct wire_header *header);
// Returns the sender of a message, or NULL unless the message has our key and is for this process.
struct peer *peer_identify(const struct buffer *message);

// Asks the launcher for its address, unless that is under way. Returns false if the launcher's
// socket has no room for the question.
bool peer_look_up(struct peer *peer);
// Takes the launcher's answers that have come.
void peers_read_addresses(void);
// Takes an address from the launcher or from the peer, unless it is no newer than ours.
void peer_learn_address(struct peer *peer, const struct boot_address *address);
// Drops what waits to be sent to the peer, and ends its reads.
void peer_abandon(struct peer *peer, enum peer_state state);

// The connection to the launcher has closed, so open questions get no answer.
void peers_forget_look_ups(void);
