// Queues the asides for each peer, until the provider takes them.
#include "net/aside.h"

#include "base/fatal.h"
#include "net/courier.h"
#include "net/peer.h"
#include "net/state.h"

#include <stdlib.h>

// For a peer that is stopped, or out of reach.
enum { MOST_WAITING = 1024 };

struct aside {
    struct list link;
    size_t size;
    char bytes[];
};

bool (*aside_heard)(int process, const void *bytes, size_t size);

static struct list to_self = LIST_EMPTY(to_self);

// Never from within the hearing of another.
static void hear_own(void)
{
    while (!list_is_empty(&to_self)) {
        struct aside *aside = container_of(to_self.next, struct aside, link);
        list_remove(&aside->link);
        aside_heard(own_process, aside->bytes, aside->size);
        free(aside);
    }
}

bool aside_take(struct peer *peer, const char *bytes, size_t size)
{
    const bool makes_sense = size <= LARGEST_ASIDE && aside_heard(peer->process, bytes, size);
    hear_own();
    return makes_sense;
}

void aside_lock(void)
{
    lock_acquire_always(&net_lock);
}

void aside_unlock(const int *unused)
{
    hear_own();
    if (!list_is_empty(&busy_peers) && net_is_open)
        courier_call(0);
    lock_release_always(&net_lock);
}

void aside_send(int process, const void *bytes, size_t size)
{
    struct peer *peer = process == own_process ? NULL : peer_of(process);
    if (peer && (peer->state == PEER_ENDED || peer->aside_count == MOST_WAITING))
        return;
    struct aside *aside = allocate_or_die(sizeof *aside + size);
    aside->size = size;
    memcpy(aside->bytes, bytes, size);
    list_append(peer ? &peer->asides : &to_self, &aside->link);
    if (!peer)
        return;
    peer->aside_count++;
    peer_mark_busy(peer);
}

bool peer_is_known_to_have_ended(int process)
{
    struct peer *peer = peer_of(process);
    if (peer->state != PEER_ENDED && net_is_open)
        peer_look_up(peer);
    return peer->state == PEER_ENDED;
}

static bool ship(struct peer *peer, const struct aside *aside)
{
    void *room = peer_draft(peer, MESSAGE_ASIDE);
    if (room)
        memcpy(room, aside->bytes, aside->size);
    return room && peer_send(peer, aside->size);
}

bool asides_ship(struct peer *peer, bool *moved)
{
    list_for_each_safe (link, &peer->asides) {
        struct aside *aside = container_of(link, struct aside, link);
        if (peer->state != PEER_ENDED && !ship(peer, aside))
            return false;
        list_remove(link);
        free(aside);
        peer->aside_count--;
        *moved = true;
    }
    return true;
}
