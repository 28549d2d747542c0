// Large messages, by remote write. An order or its answer may be lost, so the receiver repeats one
// that stays unanswered. The sender writes only once for each serial: after its answer, both
// buffers may be the program's again.
#include "fetch.h"

#include "base/fatal.h"
#include "base/pages.h"
#include "common/clock.h"
#include "state.h"

#include <stdlib.h>

// It bounds the memory that is pinned for one message, and how long others queue behind it.
enum { LARGEST_PIECE = 16 << 20 };
// A notice is the number of the sending process, and above it bits that a stranger cannot guess.
enum { NOTICE_PROCESSES = 1 << 24 };

// The receiver's side. Those that have been ordered come first in their peer's list, by serial.
struct fetch {
    struct list link;
    _Atomic enum fetch_state state;
    char *local;
    uintptr_t remote;
    int64_t left;
    struct fetch_order piece; // its serial is 0 until it has been ordered
    struct region region;
    int64_t waited, patience; // the order is repeated once the first exceeds the second
};

// The sender's side of one piece.
struct order {
    struct list known; // in its peer's `known_orders`, while the peer may repeat it
    struct list duty;  // in its peer's `orders`, or in `writes`; empty once it is answered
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

static struct fetch *fetch_at(struct list *link)
{
    return container_of(link, struct fetch, link);
}

// A provider that meets a bad page may leave the connection in the middle of a write.
// Such a buffer goes through the rings instead, where it faults as it would on one host.
static bool open_source(struct remote_write *write)
{
    return write->bytes <= (uint64_t)min64(fabric_largest_write(), LARGEST_PIECE) &&
           pages_are_readable(write->start, write->bytes) &&
           region_open_as_source(&write->source, write->start, write->bytes);
}

static uint64_t notice_for(const struct peer *peer, const struct fetch *fetch)
{
    const bool may = fabric_has_notices() && peer->process < NOTICE_PROCESSES;
    return may ? fetch->region.key * NOTICE_PROCESSES + peer->process : 0;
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
    const uint64_t serial = ++serials, oldest = fetch_at(peer->fetches.next)->piece.serial;
    const struct fetch_order piece = {.serial = serial,
                                      .source = fetch->remote,
                                      .bytes = bytes,
                                      .address = fetch->region.address,
                                      .key = fetch->region.key,
                                      .oldest = oldest ? oldest : serial,
                                      .notice = notice_for(peer, fetch)};
    *order = piece;
    if (!peer_send(peer, sizeof *order))
        return false;
    fetch->piece = piece;
    fetch->waited = 0;
    fetch->patience = SECOND;
    return true;
}

static bool is_overdue(const struct fetch *fetch)
{
    return fetch->piece.serial && fetch->waited > fetch->patience;
}

void fetches_age(struct peer *peer, int64_t period)
{
    list_for_each (link, &peer->fetches) {
        fetch_at(link)->waited += period;
        peer->has_overdue_fetches |= is_overdue(fetch_at(link));
    }
    if (peer->has_overdue_fetches)
        peer_mark_busy(peer);
}

static bool repeat_overdue_orders(struct peer *peer, bool *moved)
{
    list_for_each (link, &peer->fetches) {
        struct fetch *fetch = fetch_at(link);
        if (!is_overdue(fetch))
            continue;
        struct fetch_order *order = peer_draft(peer, MESSAGE_WANT);
        if (!order)
            return false;
        *order = fetch->piece;
        if (!peer_send(peer, sizeof *order))
            return false;
        fetch->patience = 2 * fetch->waited;
        *moved = true;
    }
    peer->has_overdue_fetches = false;
    return true;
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

void fetch_take_notice(uint64_t notice)
{
    const int process = (int)(notice % NOTICE_PROCESSES);
    if (!notice || process >= process_count())
        return;
    struct peer *peer = peer_of(process);
    list_for_each (link, &peer->fetches) {
        if (fetch_at(link)->piece.notice == notice) {
            take_answer(peer, fetch_at(link)->piece.serial, true);
            return;
        }
    }
}

static struct order *known_at(struct list *link)
{
    return container_of(link, struct order, known);
}

// Takes the order out of one of its two lists, and frees it if it is in neither.
static void discharge(struct order *order, struct list *link)
{
    list_remove(link);
    list_init(link);
    if (!list_is_empty(&order->duty))
        return;
    region_close(&order->write.source);
    if (list_is_empty(&order->known))
        free(order);
}

static void queue_order(struct order *order)
{
    list_remove(&order->duty);
    list_append(&order->peer->orders, &order->duty);
    peer_mark_busy(order->peer);
}

static void write_ended(struct operation *operation, size_t bytes, const char *error)
{
    struct order *order = container_of(operation, struct order, write.operation);
    order->stage = error ? ORDER_FAILED : ORDER_WRITTEN;
    order->peer->has_answered |= !error;
    if (list_is_empty(&order->known) || (!error && order->write.notice))
        discharge(order, &order->duty);
    else
        queue_order(order);
}

// A write that is under way keeps its order until it ends.
static void forget_order(struct order *order)
{
    if (order->stage != ORDER_WRITING) {
        list_remove(&order->duty);
        list_init(&order->duty);
    }
    discharge(order, &order->known);
}

static void forget_orders_before(struct peer *peer, uint64_t serial)
{
    list_for_each_safe (link, &peer->known_orders) {
        struct order *order = known_at(link);
        if (order->wish.serial >= serial)
            break;
        forget_order(order);
    }
}

// The last known order whose serial is at most this one, or else the head of the list.
static struct list *place_among_known(struct peer *peer, uint64_t serial)
{
    struct list *link = peer->known_orders.previous;
    while (link != &peer->known_orders && known_at(link)->wish.serial > serial)
        link = link->previous;
    return link;
}

static void take_order(struct peer *peer, const struct fetch_order *wish)
{
    if (wish->oldest > peer->oldest_order) {
        peer->oldest_order = wish->oldest;
        forget_orders_before(peer, wish->oldest);
    }
    if (wish->serial < peer->oldest_order)
        return;
    struct list *place = place_among_known(peer, wish->serial);
    if (place != &peer->known_orders && known_at(place)->wish.serial == wish->serial) {
        if (list_is_empty(&known_at(place)->duty)) // its answer may be lost
            queue_order(known_at(place));
        return;
    }
    struct order *order = allocate_or_die(sizeof *order);
    *order = (struct order){.duty = LIST_EMPTY(order->duty),
                            .peer = peer,
                            .wish = *wish,
                            .write = {.operation.ended = write_ended,
                                      .start = (const void *)(uintptr_t)wish->source,
                                      .bytes = wish->bytes,
                                      .address = wish->address,
                                      .key = wish->key,
                                      .notice = wish->notice}};
    if (!open_source(&order->write))
        order->stage = ORDER_FAILED;
    list_append(place->next, &order->known);
    queue_order(order);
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

// Starts the write, or says how it ended. Returns false if the provider has no room.
static bool serve(struct order *order)
{
    struct peer *peer = order->peer;
    if (order->stage == ORDER_NEW) {
        if (!peer_draft(peer, MESSAGE_GIVEN)) // which finds the peer's address
            return false;
        const enum write_start start = fabric_write(peer->address, &order->write);
        if (start == WRITE_MUST_WAIT)
            return false;
        if (start == WRITE_STARTED) {
            order->stage = ORDER_WRITING;
            list_remove(&order->duty);
            list_append(&writes, &order->duty);
            return true;
        }
        order->stage = ORDER_FAILED;
    }
    // A peer that asks again has missed the notice, and so perhaps the data.
    const bool is_given = order->stage == ORDER_WRITTEN && !order->write.notice;
    struct fetch_order *answer = peer_draft(peer, is_given ? MESSAGE_GIVEN : MESSAGE_REFUSED);
    if (!answer)
        return false;
    *answer = order->wish;
    if (!peer_send(peer, sizeof *answer))
        return false;
    discharge(order, &order->duty);
    return true;
}

bool fetches_ship(struct peer *peer, bool *moved)
{
    if ((peer->has_overdue_fetches && !repeat_overdue_orders(peer, moved)) ||
        !order_pieces(peer, moved))
        return false;
    list_for_each_safe (link, &peer->orders) {
        if (!serve(container_of(link, struct order, duty)))
            return false;
        *moved = true;
    }
    return true;
}

void fetches_start_over(struct peer *peer)
{
    list_for_each (link, &peer->fetches) {
        fetch_at(link)->piece.serial = 0;
        peer_mark_busy(peer);
    }
    list_for_each_safe (link, &peer->known_orders)
        forget_order(known_at(link));
}

void fetches_abandon(void)
{
    list_for_each_safe (link, &writes)
        discharge(container_of(link, struct order, duty), link);
    peer_for_each (peer) {
        fetches_start_over(peer);
        list_for_each (link, &peer->fetches)
            region_close(&fetch_at(link)->region);
    }
}
