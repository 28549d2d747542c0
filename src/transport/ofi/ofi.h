// The network's counterparts of a ring's functions, for transport.h and transport.c. The rest of
// this folder's interface is in transport.h itself. All of it suits any thread level.
#pragma once

#include "transport/shm/packet.h"
#include "transport/shm/remote.h"

enum { OFI_LARGEST_PAYLOAD = 64 << 10 };

extern _Atomic bool ofi_was_opened in_this_library;
extern _Atomic bool ofi_has_lost_a_peer in_this_library;
// A channel has its bit set while it may have packets to take.
extern _Atomic uint64_t ofi_pending_channels in_this_library;

// A stream carries the packets of one channel to one process.
struct stream;

struct stream *ofi_stream_open(int process, int channel, const _Atomic bool **is_congested);
bool ofi_has_room(const struct stream *stream, bool is_bulk);
void ofi_allow_overflow(struct stream *stream);
// ofi_begin_packet returns with the network locked, and ofi_end_packet unlocks it.
struct packet *ofi_begin_packet(struct stream *stream, uint64_t position, int64_t payload_bytes,
                                char **payload);
void ofi_end_packet(struct stream *stream, int64_t payload_bytes);

// Returns NULL if there is no memory.
struct ofi_read *ofi_read_start(int process, void *local, uintptr_t remote, int64_t bytes);
// Frees the read, unless it is under way.
enum copy_state ofi_read_test(struct ofi_read *read);

bool ofi_is_lost(int process);
