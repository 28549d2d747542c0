// What crosses the network. All hosts of a job have one byte order and one release of Lucid.
//
// A message is a header, and then what its kind says. Messages may arrive in any order or twice.
#pragma once

#include "transport/shm/ring.h"

enum message_kind {
    MESSAGE_PACKETS, // a stream_report, then packets, each followed by its payload
    MESSAGE_WANT,    // a fetch_order
    MESSAGE_GIVEN,   // the same, once its data is in place
    MESSAGE_REFUSED, // the same, if it cannot be carried out
    MESSAGE_ASIDE,   // see aside.h
};

struct wire_header {
    uint64_t key[2];
    uint64_t job; // these four describe the sender
    int32_t rank, job_size;
    uint32_t opening;
    uint32_t receiver; // a digest of its id, since an address may have passed to another process
    uint32_t kind, unused;
};

// Positions count the packets of one direction of one channel.
struct stream_report {
    uint64_t first;             // the position of the packets that follow
    uint64_t arrived, consumed; // of those that went the other way
    uint8_t channel;
    uint8_t cell_order, payload_order; // the sizes of the sender's ring, as powers of two
    uint8_t wants_answer, is_congested;
    uint8_t unused[3];
};

// Asks for bytes of the receiver's memory to be written to a region of the sender's.
struct fetch_order {
    uint64_t serial;
    uint64_t source, bytes;
    uint64_t address, key;
    uint64_t oldest; // the sender awaits no answer to an order with a lower serial
    uint64_t notice; // unless it is 0, the write bears it, which stands for MESSAGE_GIVEN
};

// A packet that holds its own data ends with it, since providers send the shortest messages faster.
static inline size_t wire_packet_bytes(const struct packet *packet)
{
    if (packet->kind || packet->payload_bytes)
        return sizeof *packet + round_up(packet->payload_bytes, sizeof(uint64_t));
    return offsetof(struct packet, inline_data) +
           round_up(min64(packet->inline_bytes, PACKET_INLINE_BYTES), sizeof(uint64_t));
}
