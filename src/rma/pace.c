// Progress for a program that polls a window.
#include "rma/pace.h"

#include "core/poll.h"

_Thread_local struct pace thread_pace;

// Only a thread that stays at one address offers its processor. One that moves on is at work, and
// would lose a whole time slice to a neighbour that computes.
int pace_poll(void)
{
    if (thread_pace.address == thread_pace.earlier_address)
        progress_poll(NULL);
    else
        poll_neglected_channels(NULL);
    thread_pace.earlier_address = thread_pace.address;
    return MPI_SUCCESS;
}
