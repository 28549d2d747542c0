// Finds other processes on the network, and tells their messages from those of other jobs.
#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/directory.h"
#include "internal.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_JOB = 1 << 24 };

struct network network = {.lock = LOCK_INIT(network),
                          .peers = LIST_EMPTY(network.peers),
                          .busy_peers = LIST_EMPTY(network.busy_peers)};

static struct peer **by_process;
static int table_length;
static int open_look_ups;

struct peer *peer_of(int process)
{
    if (process >= table_length)
        by_process = grow_or_die(by_process, &table_length, process_count());
    if (likely(by_process[process]))
        return by_process[process];
    struct peer *peer = allocate_or_die(sizeof *peer);
    peer->process = process;
    list_init(&peer->busy);
    list_init(&peer->packets);
    list_init(&peer->control);
    list_init(&peer->early);
    list_init(&peer->new_reads);
    list_init(&peer->requested_reads);
    list_init(&peer->new_writes);
    list_append(&network.peers, &peer->link);
    add_relaxed(&network.counts.peers, 1);
    return by_process[process] = peer;
}

void peer_learn_address(struct peer *peer, const struct boot_address *address)
{
    if (address->opening <= peer->address_epoch)
        return;
    memcpy(peer->host, address->host, sizeof peer->host - 1);
    if (!fabric_insert_address(address, &peer->address))
        fatal(1,
              "rank %d on %s is on another kind of network than this rank's %s; give all hosts the "
              "same LUCID_NET_PROVIDER and LUCID_NET_INTERFACE",
              address->rank, peer->host, fabric_provider());
    peer->address_epoch = address->opening;
    peer->was_asked_for_epoch = false;
    peer->silence = 0;
    peer_mark_busy(peer);
}

void peer_abandon(struct peer *peer, enum peer_state state)
{
    store_relaxed(&peer->state, state);
    peer_discard_queued(peer);
    reads_fail(peer);
    mailbox_wake(own_mailbox);
}

// An answer with no address says that the process has ended. Its last messages may still come.
static void take_answer(const struct boot_address *answer)
{
    struct peer *peer = peer_of(process_from_id((struct process_id){answer->job_id, answer->rank}));
    open_look_ups -= peer->is_being_looked_up;
    peer->is_being_looked_up = false;
    if (answer->address_bytes)
        peer_learn_address(peer, answer);
    else if (peer_is_alive(peer))
        peer_abandon(peer, PEER_ENDED);
}

bool peer_look_up(struct peer *peer)
{
    if (peer->is_being_looked_up)
        return true;
    if (!directory_has_room())
        return false;
    const struct process_id id = process_id_of(peer->process);
    struct boot_address question = {.job_id = id.job, .rank = (int32_t)id.rank};
    peer->is_being_looked_up = true;
    open_look_ups++;
    add_relaxed(&network.counts.look_ups, 1);
    if (directory_ask(&question))
        take_answer(&question);
    return true;
}

void peers_read_addresses(void)
{
    for (struct boot_address answer; open_look_ups && directory_next_answer(&answer);)
        take_answer(&answer);
}

void peers_forget_look_ups(void)
{
    peer_for_each (peer)
        peer->is_being_looked_up = false;
    open_look_ups = 0;
}

static uint32_t digest_of(int process)
{
    const struct process_id id = process_id_of(process);
    return (uint32_t)(id.job + id.rank);
}

void peer_fill_header(const struct peer *peer, struct wire_header *header)
{
    header->key[0] = boot.key[0];
    header->key[1] = boot.key[1];
    header->job = boot.job_id;
    header->rank = boot.rank;
    header->job_size = boot.size;
    header->epoch = network.epoch;
    header->receiver = digest_of(peer->process);
}

// The comparison takes constant time, so that its timing does not reveal part of the key.
static bool has_key(const struct wire_header *header)
{
    return !((header->key[0] ^ boot.key[0]) | (header->key[1] ^ boot.key[1]));
}

// Another job of our launcher may send to us before we know of it, so it is attached here.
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
    // Out-of-band messages take the network even within a host.
    return wire_is_sequenced(header) && process_is_local(process) ? -1 : process;
}

struct peer *peer_identify(const struct buffer *message)
{
    const struct wire_header *header = header_of(message);
    if (message->bytes < sizeof *header || !has_key(header) ||
        header->receiver != digest_of(own_process))
        return NULL;
    const int process = process_of_sender(header);
    return process < 0 ? NULL : peer_of(process);
}
