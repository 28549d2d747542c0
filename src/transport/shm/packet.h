// The header of everything that the core sends, whichever transport carries it. It is declared
// here because it is also the cell of a ring.
#pragma once

#include "common/compiler.h"

enum { PACKET_INLINE_BYTES = 40, PACKET_WORDS = 4, BATON_INLINE_BYTES = 32 };

struct packet {
    _Atomic uint16_t stamp; // In a ring, it names the lap and so says that the cell is ready.
    uint8_t kind;           // See core/protocol.h. Only kind 0, eager, has inline data.
    union {
        uint8_t inline_bytes;
        uint8_t flags; // In packets of other kinds.
    };
    uint32_t payload_bytes; // The size of the data that lies outside the packet.
    uint64_t context;
    int source, tag;
    union {
        char inline_data[PACKET_INLINE_BYTES];
        struct {
            uint64_t payload_position; // Where the payload lies in a ring.
            uint64_t words[PACKET_WORDS];
        };
        struct {
            char baton_data[BATON_INLINE_BYTES];
            _Atomic uint64_t turn; // The baton has this in place of the stamp.
        };
    };
} line_aligned;

_Static_assert(sizeof(struct packet) == CACHE_LINE, "a packet crosses between cores in one piece");

// A packet as its receiver gets it. The pointers are valid until the next packet is taken.
struct incoming {
    const struct packet *packet;
    const char *payload;
    int process;
    uint32_t position; // It counts the packets from that process on this channel.
    // For helping that process to copy from our memory. NULL if the transport needs no help.
    struct shared_copy *copy;
};
