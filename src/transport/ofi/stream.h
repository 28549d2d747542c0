// A stream: the packets between this process and one peer on one channel, in both directions.
// Private to the transport; all of it runs with the network locked.
#pragma once

#include "peer.h"

struct stream {
    struct stream *next; // of its peer
    struct peer *peer;
    int channel;
    bool must_report, wants_answer;
    bool is_awaited; // a thread waits for all to be confirmed

    // Outward. The core writes the ring, and two readers follow.
    struct ring_reader unshipped;
    struct ring_reader kept; // it gives each packet back once the peer has consumed it
    uint64_t most_shipped, confirmed;
    struct burst {
        uint64_t polls; // how often the network had been polled when it began
        int64_t last_send;
        int sends, held_back;
    } burst;

    // Inward. We write the ring, and the core reads it.
    struct ring_writer inward;
    struct inward_progress {
        uint64_t arrived, consumed, payload_consumed;
    } reported;
    struct list early;   // messages that have overtaken others
    struct list watched; // among those whose sender may need room; else empty
};

// Makes it on first use.
struct stream *stream_of(struct peer *peer, int channel);

// Sends what the stream has, and returns whether that was all. Sets `moved` if it sent anything.
bool stream_ship(struct stream *stream, bool *moved);
// Takes what follows the header of MESSAGE_PACKETS. False if it makes no sense.
bool stream_take(struct peer *peer, const char *body, size_t bytes);

// Whether the peer has yet to say that all packets have arrived.
bool stream_is_unconfirmed(const struct stream *stream);

// Whether so many packets are kept that the peer will report when it has consumed them.
bool stream_awaits_room(const struct stream *stream);
void stream_ask(struct stream *stream);

// All that was on its way between us and the peer may be lost.
void streams_rewind(struct peer *peer);
// For a peer that has ended: gives back whatever is written to it.
void streams_discard(struct peer *peer);

// The most that a ring to or from the network holds, so that any packet fits in a message.
enum { MOST_PAYLOAD_ORDER = 18, MOST_CELL_ORDER = 15 };
