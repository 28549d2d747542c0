// Messages of a rank to itself, whose every step a test controls.
#pragma once

#include "watch.h"

// On return, the message is in the unexpected queue.
static inline void arrive(MPI_Comm comm, int tag, int bytes)
{
    static const char data[4096];
    MPI_Send(data, bytes, MPI_BYTE, rank_in(comm), tag, comm);
    for (int found = 0; !found;)
        MPI_Iprobe(rank_in(comm), tag, comm, &found, MPI_STATUS_IGNORE);
}

static inline void take(MPI_Comm comm, int tag)
{
    char data[4096];
    MPI_Recv(data, sizeof data, MPI_BYTE, rank_in(comm), tag, comm, MPI_STATUS_IGNORE);
}

// Each message is unexpected, and then received.
static inline void pass_messages(MPI_Comm comm, int count)
{
    for (int tag = 0; tag < count; tag++)
        arrive(comm, tag, 0);
    for (int tag = 0; tag < count; tag++)
        take(comm, tag);
}

static inline int64_t id_of(MPI_Comm comm)
{
    const struct variable id = watch_variable("communicator_id", GENERIC, comm);
    int64_t value;
    CHECK_OK(MPI_T_pvar_read(id.session, id.handle, &value));
    return value;
}
