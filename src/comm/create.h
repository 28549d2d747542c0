// Making communicators, for the calls of this layer and those above. Let go of one that the
// program never saw with object_release.
#pragma once

#include "core/comm.h"
#include "object/info.h"

// A local call, once the members know the id. It retains the groups; for an intracommunicator,
// pass one twice. The error handler is that of `parent`, which may be NULL.
int comm_make(uint64_t id, struct group *group, struct group *peers, struct comm *parent,
              struct comm **made);

// To the job that spawned this one; NULL if there is none, or once the program has freed it.
extern struct comm *_Atomic comm_to_parents;

// The rest are collective.

// A duplicate with no attributes, hints or topology.
int comm_duplicate(struct comm *comm, struct comm **duplicate);
// MPI_Comm_split.
int comm_split(struct comm *comm, int64_t color, int key, struct comm **part);
// Gives all members, of both groups if there are two, the same new id.
int comm_agree_on_id(struct comm *comm, uint64_t *id);

// A short-lived communicator that needs no communication to make: its members only know the same
// group, scope and label. The next of that name may follow at once, but not at the same time.
int comm_make_named(struct group *group, uint64_t scope, const char *label, struct comm **made);
