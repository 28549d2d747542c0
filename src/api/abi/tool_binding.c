// Finds the object that an MPI_T variable or event is bound to, from the address of its handle.
#include "core/comm.h"
#include "handle.h"
#include "translate.h"

void *bound_comm(const void *address)
{
    return address ? handle_to_object(abi_comm_at(address), &comm_class) : NULL;
}

int bound_peer_count(const void *comm)
{
    return ((const struct comm *)comm)->peer_count;
}

struct tuning *bound_tuning(void *comm)
{
    return &((struct comm *)comm)->tuning;
}
