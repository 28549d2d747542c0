// Finds other processes on the network, and tells their messages from those of strangers.
#include "peer.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/directory.h"
#include "fetch.h"
#include "state.h"
#include "stream.h"

#include <stdlib.h>

enum { LARGEST_JOB = 1 << 24 };

struct list all_peers = LIST_EMPTY(all_peers), busy_peers = LIST_EMPTY(busy_peers);

static struct peer **peers; // by process
static int peer_room;
static uint32_t own_opening;

static void make_room(void)
{
    const int room = process_count();
    struct peer **larger = allocate_or_die(room * sizeof(struct peer *));
    for (int i = 0; i < peer_room; i++)
        larger[i] = peers[i];
    free(peers);
    peers = larger;
    peer_room = room;
}

struct peer *peer_of(int process)
{
    if (process >= peer_room)
        make_room();
    if (likely(peers[process]))
        return peers[process];
    struct peer *peer = allocate_lines_or_die(sizeof *peer);
    peer->process = process;
    list_init(&peer->fetches);
    list_init(&peer->orders);
    list_init(&peer->known_orders);
    list_init(&peer->asides);
    list_init(&peer->busy);
    list_append(&all_peers, &peer->link);
    add_relaxed(&net_counts.peers, 1);
    return peers[process] = peer;
}

static void start_over(struct peer *peer)
{
    peer->state = PEER_UNKNOWN;
    peer->silence = 0;
    streams_rewind(peer);
    fetches_start_over(peer);
}

// Returns false if a newer one is known.
static bool note_opening(struct peer *peer, uint32_t opening)
{
    if (likely(opening <= peer->opening))
        return opening == peer->opening;
    if (peer->opening)
        start_over(peer);
    peer->opening = opening;
    return true;
}

void peers_start_over(uint32_t opening)
{
    own_opening = opening;
    peer_for_each (peer) {
        peer->is_in_question = false;
        if (peer->state != PEER_ENDED)
            start_over(peer);
    }
}

static void learn_address(struct peer *peer, const struct boot_card *card)
{
    memcpy(peer->host, card->host, sizeof peer->host - 1);
    if (!fabric_learn(card, &peer->address))
        fatal(1,
              "rank %d on %s is on another kind of network than this rank's %s; give all hosts the "
              "same LUCID_NET_PROVIDER and LUCID_NET_INTERFACE",
              card->rank, peer->host, fabric_provider());
    peer->state = PEER_KNOWN;
    peer_mark_busy(peer);
}

static void take_card(const struct boot_card *card)
{
    const int process = process_from_id((struct process_id){card->job_id, card->rank});
    struct peer *peer = peer_of(process);
    peer->is_in_question = false;
    if (!card->address_bytes) {
        peer->state = PEER_ENDED;
        peer_mark_busy(peer);
    } else if (note_opening(peer, card->opening) && peer->state == PEER_UNKNOWN) {
        learn_address(peer, card);
    }
}

void peer_look_up(struct peer *peer)
{
    if (peer->is_in_question || !directory_has_room())
        return;
    const struct process_id id = process_id_of(peer->process);
    struct boot_card card = {.job_id = id.job, .rank = (int32_t)id.rank};
    peer->is_in_question = true;
    add_relaxed(&net_counts.look_ups, 1);
    if (directory_ask(&card))
        take_card(&card);
}

void peers_read_cards(void)
{
    for (struct boot_card card; directory_next_answer(&card);)
        take_card(&card);
}

static uint32_t digest_of(int process)
{
    const struct process_id id = process_id_of(process);
    return (uint32_t)(id.job + id.rank);
}

void *peer_draft(struct peer *peer, enum message_kind kind)
{
    if (unlikely(peer->state == PEER_UNKNOWN))
        peer_look_up(peer);
    struct wire_header *header = peer->state == PEER_KNOWN ? (void *)fabric_draft() : NULL;
    if (!header)
        return NULL;
    *header = (struct wire_header){.key = {boot.key[0], boot.key[1]},
                                   .job = boot.job_id,
                                   .rank = boot.rank,
                                   .job_size = boot.size,
                                   .opening = own_opening,
                                   .receiver = digest_of(peer->process),
                                   .kind = kind};
    return header + 1;
}

bool peer_send(struct peer *peer, size_t bytes)
{
    if (!fabric_send(peer->address, sizeof(struct wire_header) + bytes, peer))
        return false;
    add_relaxed(&net_counts.messages, 1);
    add_relaxed(&net_counts.bytes, sizeof(struct wire_header) + bytes);
    return true;
}

// With no early exit, whose time would tell how much of a guess was right.
static bool bears_key(const struct wire_header *header)
{
    return !((header->key[0] ^ boot.key[0]) | (header->key[1] ^ boot.key[1]));
}

// A job of our launcher's may speak to us before we have been introduced.
static int process_of_sender(const struct wire_header *header)
{
    if (header->rank < 0 || header->rank >= header->job_size || header->job_size > LARGEST_JOB)
        return -1;
    const struct process_id id = {header->job, header->rank};
    if (process_from_id(id) < 0)
        shm_attach_job((struct job_label){id.job, boot.universe, header->job_size, true, false},
                       -1);
    const int process = process_from_id(id);
    if (process < 0 || shm_job_label(id.job).size != header->job_size)
        return -1;
    return header->kind == MESSAGE_ASIDE || !process_is_near(process) ? process : -1;
}

struct peer *peer_identify(const char *message, size_t bytes)
{
    const struct wire_header *header = (const void *)message;
    if (bytes < sizeof *header || !bears_key(header) || header->receiver != digest_of(own_process))
        return NULL;
    const int process = process_of_sender(header);
    struct peer *peer = process < 0 ? NULL : peer_of(process);
    return peer && note_opening(peer, header->opening) ? peer : NULL;
}
