// For scripts: rank 0 prints the control variables that the arguments name, and with
// none, whether the machine is crowded.
#include "watch.h"

static void show(const char *name)
{
    char room[WATCH_NAME_ROOM];
    union {
        long long number; // an int fills its lower half
        char text[4096];
    } value = {0};
    int index, count;
    MPI_T_cvar_handle handle;
    check_found(MPI_T_cvar_get_index(watch_name(name, room), &index), name);
    CHECK(!MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) && count <= (int)sizeof value);
    CHECK_OK(MPI_T_cvar_read(handle, &value));
    if (count > 1)
        puts(value.text);
    else
        printf("%lld\n", value.number);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = 1; i < argc && rank_in(MPI_COMM_WORLD) == 0; i++)
        show(argv[i]);
    if (argc == 1 && rank_in(MPI_COMM_WORLD) == 0)
        puts(state_is(watch_variable("machine", STATE, MPI_COMM_WORLD), "crowded") ? "crowded"
                                                                                   : "roomy");
    MPI_T_finalize();
    MPI_Finalize();
}
