// Works off the queues of the links that found their ring full, or have bulk data to move.
#include "base/fatal.h"
#include "core/protocol.h"

#include <stdlib.h>

static bool try_note(struct link *link, const struct note *note)
{
    if (!connection_has_room(&link->connection, 0, false))
        return false;
    const struct outgoing out = connection_begin(&link->connection, 0);
    out.packet->kind = note->kind;
    memcpy(out.packet->words, note->words, sizeof note->words);
    connection_send(&link->connection, out);
    if (note->completes)
        transfer_complete(note->completes);
    return true;
}

void note_send(struct link *link, struct note note)
{
    if (list_is_empty(&link->notes) && try_note(link, &note))
        return;
    struct note *kept = allocate_or_die(sizeof *kept);
    *kept = note;
    link_enqueue(link, &link->notes, &kept->link);
}

static bool send_notes(struct link *link)
{
    bool moved = false;
    list_for_each_safe (member, &link->notes) {
        struct note *note = container_of(member, struct note, link);
        if (!try_note(link, note))
            break;
        list_remove(member);
        free(note);
        moved = true;
    }
    return moved;
}

static bool send_backlog(struct link *link)
{
    bool moved = false;
    while (!list_is_empty(&link->backlog) && send_envelope(request_of_link(link->backlog.next)))
        moved = true;
    return moved;
}

// Bounded, so that the channel's lock is let go, and its rings are read, during a long message.
static bool move_bulk(struct link *link)
{
    enum { STEPS = 32 };
    int steps = 0;
    while (steps < STEPS && !list_is_empty(&link->bulk) &&
           offer_advance(request_of_link(link->bulk.next)))
        steps++;
    return steps > 0;
}

void links_note_stall(struct channel *channel)
{
    list_for_each (member, &channel->busy_links) {
        struct link *link = container_of(member, struct link, busy);
        if (!list_is_empty(&link->backlog) || !list_is_empty(&link->notes))
            connection_allow_overflow(&link->connection);
    }
}

bool links_advance(struct channel *channel)
{
    bool moved = false;
    list_for_each_safe (member, &channel->busy_links) {
        struct link *link = container_of(member, struct link, busy);
        moved |= send_notes(link);
        moved |= send_backlog(link);
        moved |= move_bulk(link);
        if (list_is_empty(&link->notes) && list_is_empty(&link->backlog) &&
            list_is_empty(&link->bulk)) {
            list_remove(member);
            list_init(member);
        }
    }
    store_relaxed(&channel->has_work, !list_is_empty(&channel->busy_links));
    return moved;
}
