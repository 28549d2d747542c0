// Spawns one child for each argument, on the host of that name or on any for "-", and prints where
// each ran.
#include "check.h"

static void spawn_on(char *program, const char *host)
{
    char name[MPI_MAX_PROCESSOR_NAME] = "refused";
    MPI_Comm child;
    MPI_Info info;
    MPI_Info_create(&info);
    if (strcmp(host, "-") != 0)
        MPI_Info_set(info, "host", host);
    if (MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, info, 0, MPI_COMM_SELF, &child,
                       MPI_ERRCODES_IGNORE) == MPI_SUCCESS) {
        MPI_Recv(name, sizeof name, MPI_CHAR, 0, 0, child, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&child);
    }
    MPI_Info_free(&info);
    puts(name);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        char name[MPI_MAX_PROCESSOR_NAME] = "";
        MPI_Get_processor_name(name, &(int){0});
        MPI_Send(name, sizeof name, MPI_CHAR, 0, 0, parent);
        MPI_Comm_disconnect(&parent);
    }
    for (int i = 1; i < argc; i++)
        spawn_on(argv[0], argv[i]);
    return MPI_Finalize();
}
