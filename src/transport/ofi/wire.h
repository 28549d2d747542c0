// The format of the messages that cross the network. All hosts of a job have one byte order and one
// release of Lucid. Private to this folder.
//
// A message is a header and then a body, whose form depends on its kind. The provider is trusted to
// deliver every message that it accepts, but it may complete them out of order. So the kinds that
// need an order carry a sequence number.
#pragma once

#include "common/boot_protocol.h"
#include "transport/shm/packet.h"

enum message_kind {
    // These have no sequence number, and it does no harm if one is lost.
    MESSAGE_STATUS,      // struct wire_status
    MESSAGE_OUT_OF_BAND, // struct wire_route, and then the sender's bytes
    // These have a sequence number.
    MESSAGE_PACKETS,      // any number of packets, each followed by its payload
    MESSAGE_READ_REQUEST, // struct wire_read
    MESSAGE_READ_DONE,    // the same, once the data is in place
    MESSAGE_READ_FAILED,  // the same, if the data cannot be written
};

// Flow control: what a process asks of those that send to it.
enum {
    PRESSURE_CONGESTED = 1, // It holds too many unexpected messages, so send only envelopes.
    PRESSURE_PAUSED = 2,    // Its program is not taking packets, so start no new ones.
};

struct wire_header {
    uint64_t key[2]; // The job's secret.
    uint64_t job;    // This and the next three describe the sender.
    int32_t rank, job_size;
    uint32_t epoch;    // See peer.h.
    uint32_t receiver; // A digest of the receiver's id, as an address may have been reused.
    uint64_t sequence; // It counts from 1 for each pair of processes, and goes on across epochs.
    uint64_t received; // The last sequence number that the sender has received in order.
    // The rest is for MESSAGE_PACKETS.
    uint32_t first_packet; // The first packet's position in its channel, for traces.
    uint8_t kind, channel, pressure, unused;
};

// It opens a connection, probes a silent peer, and tells a suspended one what is still on its way.
struct wire_status {
    uint64_t sent;       // The last sequence number that the sender has used.
    uint32_t seen_epoch; // The receiver's epoch, as far as the sender knows.
    uint8_t wants_reply;
    uint8_t is_reading; // The sender awaits the end of a read from the receiver's memory.
    uint8_t unused[2];
    struct boot_address address; // The sender's, so that a reply needs no look-up.
};

// It asks for bytes of the receiver's memory to be written to a region of the sender's.
struct wire_read {
    uint64_t serial;
    uint64_t source, bytes;
    uint64_t address, key;
    uint64_t remote_data; // Unless it is 0, the write carries it in place of MESSAGE_READ_DONE.
};

struct wire_route {
    int32_t from, to; // World ranks.
};

static inline bool wire_is_sequenced(const struct wire_header *header)
{
    return header->kind >= MESSAGE_PACKETS;
}

// A packet with inline data ends with that data, since providers send the shortest messages faster.
static inline size_t wire_packet_bytes(const struct packet *packet)
{
    if (packet->kind || packet->payload_bytes)
        return sizeof *packet + round_up(packet->payload_bytes, sizeof(uint64_t));
    return offsetof(struct packet, inline_data) + round_up(packet->inline_bytes, sizeof(uint64_t));
}
