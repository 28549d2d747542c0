// The object that a tool binds a variable or an event to. MPI_T takes the address of its handle.
#include "abi/handle.h"
#include "core/comm.h"

#include <string.h>

void *bound_comm(const void *address)
{
    MPI_Comm handle = MPI_COMM_NULL;
    if (address)
        memcpy(&handle, address, sizeof(MPI_Comm));
    return handle_to_object(handle, &comm_class);
}

int bound_peer_count(const void *comm)
{
    return ((const struct comm *)comm)->peer_count;
}

struct tuning *bound_tuning(void *comm)
{
    return &((struct comm *)comm)->tuning;
}
