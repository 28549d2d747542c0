// What the files of the network transport call in each other. Private to this folder; the caller
// holds the network's lock.
#pragma once

#include "peer.h"
#include "transport/transport.h"

// ---- send.c: a peer's queues of outgoing messages

// Queues a message that is not MESSAGE_PACKETS, and returns the room for its body.
void *peer_post(struct peer *peer, enum message_kind kind, size_t body_bytes);

// Gives the provider what the peer can take now. Returns false if that must be tried again soon,
// and true if all has gone or the rest waits for an answer from the peer or the launcher.
bool peer_send_queued(struct peer *peer);
void peer_discard_queued(struct peer *peer);

void send_ended(struct buffer *message, const char *error); // A callback of fabric.h.

// ---- receive.c: incoming messages

void receive_message(struct buffer *message); // A callback of fabric.h.

// Updates network.pressure (see wire.h), and tells the peers that last heard of some pressure.
void receive_update_pressure(void);

// ---- read.c: reads of a peer's memory, and the writes that serve its reads of ours

// Queues the requests for the reads that have none under way. The peer must accept packets.
void reads_request(struct peer *peer);
// Starts the writes that the peer has asked for. Returns false if the provider has no room for all.
bool writes_start(struct peer *peer);

void read_take_message(struct peer *peer, enum message_kind kind, const struct wire_read *body);
void read_take_remote_data(uint64_t remote_data); // A callback of fabric.h.

// Ends the reads from a peer that will not answer, and drops the writes that it has asked for.
void reads_fail(struct peer *peer);
// Frees the writes whose completions were still to come at fabric_stop.
void writes_abandon(void);
// Whether this process has a part in any read.
bool reads_are_under_way(void);

// ---- liveness.c: status messages, and the check of peers with unconfirmed traffic

void status_write(struct peer *peer, struct wire_status *status);
// Returns false if the body makes no sense.
bool status_take(struct peer *peer, const void *body, size_t bytes);
// Takes the epoch and the confirmation that every message carries.
void status_note_header(struct peer *peer, const struct wire_header *header);
// The message with this sequence number has been received in order.
void status_note_received(struct peer *peer, uint64_t sequence);

// Whether anything waits for the peer to accept packets.
bool peer_has_packets_to_send(const struct peer *peer);
// Looks up the peer's address, or asks for its epoch. Returns false if it must be tried again soon.
bool peer_connect(struct peer *peer);

// Checks the peers if that is due, and returns the nanoseconds until it is next due.
int64_t liveness_check(void);

// ---- out_of_band.c

// Returns false if the body makes no sense.
bool out_of_band_take(struct peer *peer, const void *body, size_t bytes);
// Runs the handler for the messages that this process has sent to itself.
void out_of_band_take_own(void);

// ---- progress.c: when the network is polled

// How often threads of the program have polled.
extern uint64_t program_poll_count;

// The progress thread sleeps on a timer. Opening it returns false, with errno set, on failure.
bool progress_timer_open(void);
void progress_timer_close(void);
// Has the progress thread look within so many nanoseconds.
void progress_wake_within(int64_t delay);

// ---- descriptors.c: the provider's sockets

// Raises the soft limit by what connections to all known processes need, so that the program keeps
// its own share, and further if the limit has been reached. Returns false if no descriptor is left.
bool descriptors_make_room(void);
// Closes the sockets that were accepted at this address, once the provider has closed its endpoint.
void stale_sockets_close(const void *address, size_t bytes);
