// A communicator. The core reads the first fields; the rest belong to the layers above.
#pragma once

#include "core/context.h"
#include "core/group.h"
#include "mpit/collectives.h"
#include "object/attribute.h"

struct comm {
    struct object object;
    int rank, size;      // in the local group
    int peer_count;      // the size of `peers`
    struct group *group; // the local group
    struct group *peers; // whom ranks name: the remote group, or else the same as `group`
    uint64_t id;         // the same on all members, and on no other communicator
    struct context *contexts[TRAFFIC_KINDS];
    struct send_buffer *send_buffer;          // attached for buffered sends
    struct send_buffer **session_send_buffer; // its session's, if it has one

    struct comm *local; // of an intercommunicator: an intracommunicator over the local group
    struct errhandler *errhandler;
    struct board *board;       // shared memory for its collectives; NULL until it has earned it
    int board_wishes;          // how much use it would have had for one
    unsigned schedules_run[2]; // those that run once, and persistent ones
    struct attributes attributes;
    struct info *hints;        // those that were given and understood; NULL if none
    struct topology *topology; // an object, which duplicates share; NULL if none
    unsigned ids_shared;       // how often it has told its members a new id
    struct tuning tuning;
    struct site *made_at; // while calls are observed
    bool is_private;      // it serves a window or a file, and the program never sees it
    char name[MPI_MAX_OBJECT_NAME];
};

extern struct object_class comm_class;

static inline bool comm_is_inter(const struct comm *comm)
{
    return comm->peers != comm->group;
}

static inline bool comm_has_peer(const struct comm *comm, int rank)
{
    return likely((unsigned)rank < (unsigned)comm->peer_count);
}

// Readies a zeroed communicator for traffic, and retains the groups. It is a local call: messages
// that came early are waiting. For an intracommunicator, pass one group twice.
void comm_connect(struct comm *comm, uint64_t id, struct group *group, struct group *peers);
// Undoes that, when the last reference has gone.
void comm_disconnect(struct comm *comm);

// An id that no process has made or will make. One member makes it and tells the others.
uint64_t comm_new_id(void);
// The same, on the channel of that communicator.
uint64_t comm_id_beside(const struct comm *comm);
// An id that processes agree on by knowing the same bytes, with no communication.
uint64_t comm_named_id(const void *name, size_t bytes);
// The id for an intercommunicator's `local`.
uint64_t comm_local_id(uint64_t intercomm_id);
