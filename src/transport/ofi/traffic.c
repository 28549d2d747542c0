// Moves the network's traffic, for the core's threads and for the courier.
#include "traffic.h"

#include "aside.h"
#include "base/pages.h"
#include "common/clock.h"
#include "courier.h"
#include "fetch.h"
#include "inward.h"
#include "state.h"

// A send costs a system call or a trip to the adapter, however short it is. So once a program has
// made a few in close succession, with no wait between, the rest share messages.
enum { SENDS_BEFORE_SHARING = 3, MOST_HELD_BACK = 128, MOST_BYTES_HELD_BACK = 12 << 10 };

#define CLOSE_SUCCESSION (2 * MICROSECOND)
#define LONGEST_HELD_BACK (200 * MICROSECOND)

static uint64_t polls;
static bool has_moved = true; // since traffic_time_at_rest last looked

static void receive(const char *message, size_t bytes)
{
    const struct wire_header *header = (const void *)message;
    struct peer *peer = peer_identify(message, bytes);
    const char *body = message + sizeof *header;
    bytes -= sizeof *header;
    if (!peer || !(header->kind == MESSAGE_PACKETS ? stream_take(peer, body, bytes)
                   : header->kind == MESSAGE_ASIDE ? aside_take(peer, body, bytes)
                                                   : fetch_take(peer, header->kind, body, bytes)))
        add_relaxed(&net_counts.dropped, 1);
}

static void note_failed_send(void *owner, const char *reason)
{
    struct peer *peer = owner;
    peer->complaint = reason;
}

const struct fabric_listener traffic_listener = {receive, note_failed_send, fetch_take_notice};

// Returns whether all has gone.
static bool ship_to(struct peer *peer, bool *moved)
{
    if (unlikely(peer->state == PEER_ENDED)) {
        streams_discard(peer);
        return asides_ship(peer, moved);
    }
    for (struct stream *stream = peer->streams; stream; stream = stream->next)
        if (!stream_ship(stream, moved))
            return false;
    return fetches_ship(peer, moved) && asides_ship(peer, moved);
}

static bool ship_all(void)
{
    bool moved = false;
    list_for_each_safe (link, &busy_peers) {
        if (ship_to(container_of(link, struct peer, busy), &moved)) {
            list_remove(link);
            list_init(link);
        }
    }
    return moved;
}

bool traffic_move(void)
{
    inward_notice_room();
    bool moved = ship_all();
    moved |= fabric_poll();
    moved |= ship_all();
    has_moved |= moved;
    return moved;
}

int64_t traffic_time_at_rest(void)
{
    static int64_t since;
    const int64_t now = clock_now();
    if (has_moved)
        since = now;
    has_moved = false;
    return now - since;
}

// A peer that we have asked for comes with its card.
bool traffic_is_held_up(void)
{
    list_for_each (link, &busy_peers) {
        const struct peer *peer = container_of(link, struct peer, busy);
        if (peer->state != PEER_UNKNOWN || !peer->is_in_question)
            return true;
    }
    return false;
}

// What the provider did not take must not wait for the program's next call.
static void unlock_after_sending(void)
{
    if (unlikely(!list_is_empty(&busy_peers)) && net_is_open)
        courier_call(RETRY_TIME);
    lock_release_always(&net_lock);
}

bool net_poll(void)
{
    courier_note_poll();
    if (!lock_try_always(&net_lock))
        return false;
    polls++;
    const bool moved = net_is_open && traffic_move();
    unlock_after_sending();
    return moved;
}

static bool holds_back(struct stream *stream, const struct ring_writer *writer)
{
    struct burst *burst = &stream->burst;
    if (burst->polls != polls)
        *burst = (struct burst){.polls = polls};
    if (burst->sends < SENDS_BEFORE_SHARING || burst->held_back >= MOST_HELD_BACK ||
        writer->payload_position - stream->unshipped.payload_passed > MOST_BYTES_HELD_BACK)
        return false;
    const int64_t now = clock_now(), before = burst->last_send;
    burst->last_send = now;
    return now - before < CLOSE_SUCCESSION;
}

// Returns false if some of it must leave later.
static bool send_or_hold(struct stream *stream, const struct ring_writer *writer)
{
    if (holds_back(stream, writer)) {
        if (stream->burst.held_back++ == 0)
            courier_call(LONGEST_HELD_BACK);
        return false;
    }
    if (!stream_ship(stream, &has_moved))
        return false;
    if (++stream->burst.sends >= SENDS_BEFORE_SHARING)
        stream->burst.last_send = clock_now();
    return true;
}

// The core has published a packet.
static void carry(struct ring_writer *writer)
{
    struct stream *stream = writer->carrier.state;
    lock_acquire_always(&net_lock);
    if (unlikely(!net_is_open || stream->peer->state == PEER_ENDED) ||
        !send_or_hold(stream, writer))
        peer_mark_busy(stream->peer);
    unlock_after_sending();
}

void net_open_ring(struct ring_writer *writer, int process, int channel)
{
    lock_acquire_always(&net_lock);
    struct peer *peer = peer_of(process);
    struct stream *stream = stream_of(peer, channel);
    struct ring_size size = ring_usual_size();
    size.payload = (uint32_t)min64(size.payload, 1 << MOST_PAYLOAD_ORDER);
    ring_open_outward(writer, &stream->kept, &peer->stand_in, size);
    writer->process = process;
    writer->carrier = (struct carrier){carry, stream};
    stream->unshipped = stream->kept;
    lock_release_always(&net_lock);
}

struct fetch *net_fetch(int process, void *local, uintptr_t remote, int64_t bytes)
{
    pages_touch_for_writing(local, bytes); // a provider would just drop the connection
    lock_acquire_always(&net_lock);
    struct fetch *fetch = fetch_begin(peer_of(process), local, remote, bytes);
    if (net_is_open)
        ship_all();
    unlock_after_sending();
    return fetch;
}
