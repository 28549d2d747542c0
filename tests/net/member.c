// A member of a job, for scripts. It talks to all others and says where it is; argv[1] may name a
// different course.
#include "hosts.h"

#include <signal.h>
#include <unistd.h>

enum { LARGE = 1 << 18 };

static const char *course = "";

static bool takes(const char *name)
{
    return strcmp(course, name) == 0;
}

static void talk(MPI_Comm comm)
{
    const int rank = rank_in(comm), size = size_of(comm);
    int *out = allocate(2 * LARGE * sizeof(int)), *in = out + LARGE, sum = 0;
    for (int i = 0; i < LARGE; i++)
        out[i] = rank + i;
    for (int distance = 1; distance < size; distance++) {
        const int source = (rank + size - distance) % size;
        MPI_Sendrecv(out, LARGE, MPI_INT, (rank + distance) % size, 0, in, LARGE, MPI_INT, source,
                     0, comm, MPI_STATUS_IGNORE);
        for (int i = 0; i < LARGE; i++)
            CHECK_EQUAL(in[i], source + i);
    }
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    free(out);
}

static const char *network_library(void)
{
    static char line[512];
    FILE *maps = fopen("/proc/self/maps", "re");
    bool found = false;
    while (!found && fgets(line, sizeof line, maps))
        found = strstr(line, "/libfabric");
    fclose(maps);
    return found ? strtok(strchr(line, '/'), "\n") : "none";
}

static void introduce(MPI_Comm comm)
{
    MPI_Comm host;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    printf("rank %d of %d, %d here, with %s\n", rank_in(comm), size_of(comm), size_of(host),
           network_library());
    MPI_Comm_free(&host);
}

static void use_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    talk(comm);
    if (takes("sessions"))
        introduce(comm);
    course = "";
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

// Rank 1 gives its process id, and all go on when rank 0 gets a line of input.
static void wait_for_script(int rank)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        printf("%d\n", getpid());
    CHECK(rank != 0 || getchar() == '\n');
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    course = argc > 1 ? argv[1] : "";
    if (takes("sessions")) {
        use_session();
        use_session();
        return 0;
    }
    MPI_Init(NULL, NULL);
    const int rank = rank_in(MPI_COMM_WORLD);
    talk(MPI_COMM_WORLD);
    if (rank == 1 && takes("abort"))
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == 1 && takes("exit"))
        return 0;
    if (takes("killed") && rank == atoi(argv[2]))
        raise(SIGKILL);

    if (takes("wait"))
        wait_for_script(rank);
    talk(MPI_COMM_WORLD);
    introduce(MPI_COMM_WORLD);
    MPI_Finalize();
}
