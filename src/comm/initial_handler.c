// The initial error handler, which the user chooses when starting the job.
#include "mpit/tool.h"
#include "object/errhandler.h"

// It also serves errors before MPI starts, when nobody has read the settings yet.
static MPI_Errhandler chosen_handler(void)
{
    if (!predefined(MPI_COMM_WORLD)) {
        WITH_TOOL_LOCK();
        settings_load();
    }
    const int64_t choice = setting(initial_errhandler);
    return choice == INITIAL_RETURN  ? MPI_ERRORS_RETURN
           : choice == INITIAL_ABORT ? MPI_ERRORS_ABORT
                                     : MPI_ERRORS_ARE_FATAL;
}

before_main static void offer_handler(void)
{
    errhandler_initial = chosen_handler;
}
