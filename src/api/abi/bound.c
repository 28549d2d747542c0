// The object that a tool binds a variable or an event to. MPI_T takes the address of its handle.
#include "core/comm.h"
#include "face.h"
#include "handle.h"

void *bound_comm(const void *address)
{
    return address ? handle_to_object(face_comm_at(address), &comm_class) : NULL;
}

int bound_peer_count(const void *comm)
{
    return ((const struct comm *)comm)->peer_count;
}

struct tuning *bound_tuning(void *comm)
{
    return &((struct comm *)comm)->tuning;
}
