// MPI works while the program exits: in a handler that was registered before MPI_Init, as C++'s
// static destructors are, or in a destructor. The ranks have not talked before.
// RUN: ranks=3 threads LUCID_TRANSPORT=net PLACE=handler
// RUN: ranks=3 threads LUCID_TRANSPORT=net PLACE=destructor
// RUN: ranks=3 threads LUCID_TRANSPORT=net PLACE=session
// RUN: ranks=1 threads one_host PLACE=spawn
#include "check.h"

static MPI_Comm family = MPI_COMM_NULL;

static bool is_place(const char *name)
{
    const char *place = getenv("PLACE");
    return place && strcmp(place, name) == 0;
}

static void talk(MPI_Comm comm)
{
    enum { EACH = 1 << 16 };
    const int size = size_of(comm);
    int *out = allocate(2 * sizeof(int) * size * EACH), *in = out + (size_t)size * EACH;
    for (int i = 0; i < size * EACH; i++)
        out[i] = rank_in(comm);
    MPI_Alltoall(out, EACH, MPI_INT, in, EACH, MPI_INT, comm);
    for (int i = 0; i < size * EACH; i++)
        CHECK_EQUAL(in[i], i / EACH);
    free(out);
}

static void use_session(bool talks)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (talks) {
        MPI_Group group;
        MPI_Comm comm;
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        talk(comm);
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
    }
    MPI_Session_finalize(&session);
}

static void finish(void)
{
    if (is_place("session")) {
        use_session(true);
        return;
    }
    talk(MPI_COMM_WORLD);
    if (family != MPI_COMM_NULL)
        MPI_Comm_disconnect(&family);
    MPI_Finalize();
}

__attribute__((destructor)) static void finish_in_destructor(void)
{
    if (is_place("destructor"))
        finish();
}

int main(int argc, char **argv)
{
    if (!is_place("destructor"))
        atexit(finish);
    if (is_place("session")) {
        use_session(false);
        return 0;
    }
    if (is_place("spawn") && argc == 1)
        unsetenv("LUCID_JOB"); // so that it starts a launcher of its own, and waits for that
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&family);
    if (is_place("spawn") && argc == 1)
        MPI_Comm_spawn(argv[0], (char *[]){"child", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &family, MPI_ERRCODES_IGNORE);
}
