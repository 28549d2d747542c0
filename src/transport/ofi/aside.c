// Passes asides along a tree of the job's ranks, so that one which all ranks write to needs no
// connection from each. They wait at each peer until the provider takes them.
#include "aside.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "courier.h"
#include "peer.h"
#include "state.h"

#include <stdlib.h>

// For a peer that is stopped, or out of reach.
enum { MOST_WAITING = 1024 };
enum { CHILDREN = 16 };

// It comes first on the wire.
struct route {
    int32_t from, to;
};

struct aside {
    struct list link;
    size_t size;
    struct route route;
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
        aside_heard(aside->route.from, aside->bytes, aside->size);
        free(aside);
    }
}

// Down towards the addressee if that lies below this rank, and else up.
static int next_after(int rank, int addressee)
{
    for (int below = addressee; below > rank; below = (below - 1) / CHILDREN)
        if ((below - 1) / CHILDREN == rank)
            return below;
    return (rank - 1) / CHILDREN;
}

// NULL if the addressee has ended.
static struct peer *next_living(int addressee)
{
    for (int rank = own_process; rank != addressee;) {
        rank = next_after(rank, addressee);
        if (peer_of(rank)->state != PEER_ENDED)
            return peer_of(rank);
    }
    return NULL;
}

static void pass_on(struct route route, const void *bytes, size_t size)
{
    struct peer *peer = next_living(route.to);
    if (peer ? peer->aside_count == MOST_WAITING : route.to != own_process)
        return;
    struct aside *aside = allocate_or_die(sizeof *aside + size);
    aside->size = size;
    aside->route = route;
    memcpy(aside->bytes, bytes, size);
    list_append(peer ? &peer->asides : &to_self, &aside->link);
    if (!peer)
        return;
    peer->aside_count++;
    peer_mark_busy(peer);
}

bool aside_take(struct peer *peer, const char *bytes, size_t size)
{
    const struct route *route = (const void *)bytes;
    if (size < sizeof *route || size > sizeof *route + LARGEST_ASIDE ||
        peer->process >= boot.size || (unsigned)route->from >= (unsigned)boot.size ||
        (unsigned)route->to >= (unsigned)boot.size)
        return false;
    if (route->to != own_process) {
        pass_on(*route, route + 1, size - sizeof *route);
        return true;
    }
    const bool makes_sense = aside_heard(route->from, route + 1, size - sizeof *route);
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
    pass_on((struct route){own_process, process}, bytes, size);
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
    struct route *route = peer_draft(peer, MESSAGE_ASIDE);
    if (!route)
        return false;
    *route = aside->route;
    memcpy(route + 1, aside->bytes, aside->size);
    return peer_send(peer, sizeof *route + aside->size);
}

bool asides_ship(struct peer *peer, bool *moved)
{
    list_for_each_safe (link, &peer->asides) {
        struct aside *aside = container_of(link, struct aside, link);
        if (peer->state != PEER_ENDED && !net_has_taken_leave && !ship(peer, aside))
            return false;
        list_remove(link);
        free(aside);
        peer->aside_count--;
        *moved = true;
    }
    return true;
}
