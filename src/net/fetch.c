// Large messages, by remote write.
#include "net/fetch.h"

#include "base/fatal.h"
#include "net/state.h"

#include <stdlib.h>

// It bounds the memory that is pinned for one message, and how long others queue behind it.
enum { LARGEST_PIECE = 16 << 20 };

// The receiver's side. Those that have been ordered come first in their peer's list.
struct fetch {
    struct list link;
    _Atomic enum fetch_state state;
    char *local;
    uintptr_t remote;
    int64_t left;
    struct fetch_order piece; // its serial is 0 until it has been ordered
    struct region region;
};

// The sender's side of one piece. It is in one list for each of its two duties.
struct order {
    struct list unanswered; // its peer's
    struct list writing;
    struct peer *peer;
    struct fetch_order wish;
    enum { ORDER_NEW, ORDER_WRITING, ORDER_WRITTEN, ORDER_FAILED } stage;
    struct remote_write write;
};

static struct list writes = LIST_EMPTY(writes);
static int64_t fetch_count;

bool fetches_are_under_way(void)
{
    return fetch_count || !list_is_empty(&writes);
}

static void queue_fetch(struct peer *peer, struct fetch *fetch)
{
    fetch->piece.serial = 0;
    list_append(&peer->fetches, &fetch->link);
    peer_mark_busy(peer);
}

struct fetch *fetch_begin(struct peer *peer, void *local, uintptr_t remote, int64_t bytes)
{
    struct fetch *fetch = malloc(sizeof *fetch);
    if (!fetch)
        return NULL;
    *fetch = (struct fetch){.local = local, .remote = remote, .left = bytes};
    fetch_count++;
    queue_fetch(peer, fetch);
    return fetch;
}

static void end_fetch(struct fetch *fetch, enum fetch_state state)
{
    list_remove(&fetch->link);
    fetch_count--;
    region_close(&fetch->region);
    store_release(&fetch->state, state); // pairs with net_fetch_collect
    mailbox_wake(own_mailbox);
}

enum fetch_state net_fetch_collect(struct fetch *fetch)
{
    const enum fetch_state state = load_acquire(&fetch->state);
    if (state != FETCH_UNDER_WAY)
        free(fetch);
    return state;
}

static bool order_piece(struct peer *peer, struct fetch *fetch)
{
    static uint64_t serials;
    struct fetch_order *order = peer_draft(peer, MESSAGE_WANT);
    if (!order)
        return false;
    const int64_t bytes = min64(fetch->left, min64(fabric_largest_write(), LARGEST_PIECE));
    if (!bytes ||
        (!fetch->region.handle && !region_open_as_target(&fetch->region, fetch->local, bytes))) {
        end_fetch(fetch, FETCH_FAILED);
        return true;
    }
    const struct fetch_order piece = {++serials, fetch->remote, bytes, fetch->region.address,
                                      fetch->region.key};
    *order = piece;
    if (!peer_send(peer, sizeof *order))
        return false;
    fetch->piece = piece;
    return true;
}

static struct fetch *fetch_at(struct list *link)
{
    return container_of(link, struct fetch, link);
}

static bool order_pieces(struct peer *peer, bool *moved)
{
    struct list *link = &peer->fetches;
    while (link->previous != &peer->fetches && !fetch_at(link->previous)->piece.serial)
        link = link->previous;
    for (struct list *next; link != &peer->fetches; link = next) {
        next = link->next;
        if (!order_piece(peer, fetch_at(link)))
            return false;
        *moved = true;
    }
    return true;
}

// An answer to an order that has since been made anew is passed over.
static void take_answer(struct peer *peer, uint64_t serial, bool is_given)
{
    struct list *link = peer->fetches.next;
    while (link != &peer->fetches && fetch_at(link)->piece.serial != serial)
        link = link->next;
    if (link == &peer->fetches || !serial)
        return;
    struct fetch *fetch = fetch_at(link);
    const int64_t bytes = is_given ? (int64_t)fetch->piece.bytes : 0;
    peer->has_answered = true;
    add_relaxed(&net_counts.fetched_bytes, bytes);
    fetch->local += bytes;
    fetch->remote += bytes;
    fetch->left -= bytes;
    if (!is_given || !fetch->left) {
        end_fetch(fetch, is_given ? FETCH_DONE : FETCH_FAILED);
        return;
    }
    region_close(&fetch->region);
    list_remove(link);
    queue_fetch(peer, fetch);
}

// Takes the order out of one of its two lists.
static void discharge(struct order *order, struct list *duty)
{
    list_remove(duty);
    list_init(duty);
    if (!list_is_empty(&order->unanswered) || !list_is_empty(&order->writing))
        return;
    region_close(&order->write.source);
    free(order);
}

static void write_ended(struct operation *operation, size_t bytes, const char *error)
{
    struct order *order = container_of(operation, struct order, write.operation);
    order->stage = error ? ORDER_FAILED : ORDER_WRITTEN;
    order->peer->has_answered |= !error;
    if (!list_is_empty(&order->unanswered))
        peer_mark_busy(order->peer);
    discharge(order, &order->writing);
}

static void take_order(struct peer *peer, const struct fetch_order *wish)
{
    struct order *order = allocate_or_die(sizeof *order);
    *order = (struct order){.peer = peer,
                            .wish = *wish,
                            .write = {.operation.ended = write_ended,
                                      .start = (const void *)(uintptr_t)wish->source,
                                      .bytes = wish->bytes,
                                      .address = wish->address,
                                      .key = wish->key}};
    struct remote_write *write = &order->write;
    if (wish->bytes > (uint64_t)min64(fabric_largest_write(), LARGEST_PIECE) ||
        !region_open_as_source(&write->source, write->start, write->bytes))
        order->stage = ORDER_FAILED;
    list_init(&order->writing);
    list_append(&peer->orders, &order->unanswered);
    peer_mark_busy(peer);
}

bool fetch_take(struct peer *peer, enum message_kind kind, const char *body, size_t bytes)
{
    const struct fetch_order *order = (const void *)body;
    if (bytes != sizeof *order || kind > MESSAGE_REFUSED)
        return false;
    if (kind == MESSAGE_WANT)
        take_order(peer, order);
    else
        take_answer(peer, order->serial, kind == MESSAGE_GIVEN);
    return true;
}

// Returns false if the provider has no room.
static bool serve(struct order *order, bool *moved)
{
    struct peer *peer = order->peer;
    if (order->stage == ORDER_NEW) {
        if (!peer_draft(peer, MESSAGE_GIVEN) || !fabric_write(peer->address, &order->write))
            return false;
        order->stage = ORDER_WRITING;
        list_append(&writes, &order->writing);
        *moved = true;
    }
    if (order->stage == ORDER_WRITING && !fabric_sends_follow_writes())
        return true;
    struct fetch_order *answer =
        peer_draft(peer, order->stage == ORDER_FAILED ? MESSAGE_REFUSED : MESSAGE_GIVEN);
    if (!answer)
        return false;
    *answer = order->wish;
    if (!peer_send(peer, sizeof *answer))
        return false;
    discharge(order, &order->unanswered);
    return *moved = true;
}

bool fetches_ship(struct peer *peer, bool *moved)
{
    if (!order_pieces(peer, moved))
        return false;
    list_for_each_safe (link, &peer->orders)
        if (!serve(container_of(link, struct order, unanswered), moved))
            return false;
    return true;
}

void fetches_start_over(struct peer *peer)
{
    list_for_each (link, &peer->fetches) {
        fetch_at(link)->piece.serial = 0;
        peer_mark_busy(peer);
    }
    list_for_each_safe (link, &peer->orders)
        discharge(container_of(link, struct order, unanswered), link);
}

void fetches_abandon(void)
{
    list_for_each_safe (link, &writes)
        discharge(container_of(link, struct order, writing), link);
    peer_for_each (peer) {
        fetches_start_over(peer);
        list_for_each (link, &peer->fetches)
            region_close(&fetch_at(link)->region);
    }
}
