// The initial error handler, which the user chooses when starting the job.
#include "mpit/tool.h"
#include "object/errhandler.h"

// Errors before MPI_Init use this handler too, so the settings may have to be loaded first.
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

before_main static void register_handler(void)
{
    errhandler_initial = chosen_handler;
}
