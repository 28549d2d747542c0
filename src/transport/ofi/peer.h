// What this process knows of each one that it talks to over the network. Private to the transport;
// all of it runs with the network locked.
#pragma once

#include "fabric.h"
#include "wire.h"

enum peer_state { PEER_UNKNOWN, PEER_KNOWN, PEER_ENDED };

struct peer {
    int process;
    enum peer_state state;
    uint32_t opening; // the newest that we have heard of
    fi_addr_t address;
    bool is_in_question; // we have asked for its card, and have no answer yet

    struct stream *streams;
    struct list fetches; // from it
    bool has_overdue_fetches;
    struct list orders;       // of its fetches from us: those with a write or an answer to send
    struct list known_orders; // all that it may repeat, by serial
    uint64_t oldest_order;    // it has had its answer to those with lower serials
    struct list asides;       // that are yet to go
    int aside_count;

    struct list link; // among all peers
    struct list busy; // among those with something to send; else empty

    bool has_answered;     // since the last review: something that we waited for has come
    int64_t silence;       // how long it has not
    const char *complaint; // the provider's, about the last send that failed

    char host[sizeof((struct boot_card *)0)->host];
    struct mailbox stand_in; // for those who write to it
};

extern struct list all_peers, busy_peers;

static inline struct peer *peer_after(struct list *link)
{
    return link->next == &all_peers ? NULL : container_of(link->next, struct peer, link);
}

#define peer_for_each(peer) \
    for (struct peer *peer = peer_after(&all_peers); (peer); (peer) = peer_after(&(peer)->link))

// Makes it on first use.
struct peer *peer_of(int process);

static inline void peer_mark_busy(struct peer *peer)
{
    if (list_is_empty(&peer->busy))
        list_append(&busy_peers, &peer->busy);
}

// Room for what follows the header of a message to the peer. NULL if it cannot be sent now.
void *peer_draft(struct peer *peer, enum message_kind kind);
bool peer_send(struct peer *peer, size_t bytes);

// The sender of a message, if it is a whole header from one of ours, and for us. Else NULL.
struct peer *peer_identify(const char *message, size_t bytes);

// Asks for its card, unless that is under way.
void peer_look_up(struct peer *peer);
// Takes the cards that have come.
void peers_read_cards(void);

// This process has opened the network anew, and all that was on its way is lost.
void peers_start_over(uint32_t own_opening);
