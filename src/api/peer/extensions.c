// MPICH's and Open MPI's extensions that MPI 5.0 has no call for, and the error for missing ones.
#include "base/fatal.h"
#include "coll/coll.h"
#include "coll/coll_api.h"
#include "coll/plans.h"
#include "entry.h"
#include "peers/legacy_api.h"

#define ADVICE "use standard MPI in its place, or run the program with its own MPI's mpiexec"

int peer_unsupported(const char *name, peer_handle comm, const void *caller)
{
    struct call call;
    struct thread *thread = call_enter(&call, name, caller);
    call.subject = peer_to_object(comm, MPI_COMM_NULL, &comm_class);
    const int error =
        error_set(MPI_ERR_UNSUPPORTED_OPERATION, "Lucid lacks this extension; " ADVICE);
    return peer_error_out(call_leave(thread, &call, error));
}

void peer_unsupported_fatally(const char *name)
{
    fatal(MPI_ERR_UNSUPPORTED_OPERATION, "%s: Lucid lacks this extension; " ADVICE, name);
}

int lu_has_device_support(void)
{
    return false;
}

// MPIX_Comm_agree. An intercommunicator rules out MPI_IN_PLACE: the result is the remote group's.
static int agree(struct comm *comm, int *flag, struct request_form form)
{
    struct datatype *type = predefined(MPI_INT);
    struct op *op = predefined(MPI_BAND);
    if (!comm_is_inter(comm))
        return lu_allreduce(MPI_IN_PLACE, flag, 1, type, op, comm, form);
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    int *own = schedule_allocate(&schedule, sizeof *own);
    if (own) {
        *own = *flag;
        plan_allreduce_inter(&schedule, &(struct reduction){own, flag, 1, type, op});
    }
    return schedule_launch(&schedule, form);
}

int lu_comm_agree(struct comm *comm, int *flag)
{
    return agree(comm, flag, BLOCKING);
}

int lu_comm_iagree(struct comm *comm, int *flag, struct request **request)
{
    return agree(comm, flag, (struct request_form){FORM_NONBLOCKING, request});
}
