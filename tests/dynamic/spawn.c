// Spawning: what the children are given, whom they can reach, and what a failed spawn returns.
// RUN: ranks=1,3 threads
#include "dynamic.h"

#include <dirent.h>
#include <unistd.h>

static char *program;

static void test_several_programs(void)
{
    const int root = size_of(MPI_COMM_WORLD) - 1;
    MPI_Info infos[] = {info_with("wdir", "/"), info_with("soft", " 1, 0:8:2 ")};
    MPI_Info_set(infos[0], "env", "COLOUR=red\nSHAPE=a b");
    MPI_Info_set(infos[0], "host", "LocalHost");
    MPI_Info_set(infos[0], "mpi_initial_errhandler", "MPI_ERRORS_RETURN");
    MPI_Info_set(infos[0], "mpi_memory_alloc_kinds", "mpi:alloc_mem");
    char *first[] = {"first", "", "a 'b' $c", NULL}, *second[] = {"second", NULL};
    int codes[] = {-1, -1, -1, -1};
    MPI_Comm children;
    if (rank_in(MPI_COMM_WORLD) == root)
        MPI_Comm_spawn_multiple(2, (char *[]){program, program}, (char **[]){first, second},
                                (int[]){1, 3}, infos, root, MPI_COMM_WORLD, &children, codes);
    else
        MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, MPI_COMM_WORLD, &children, codes);
    CHECK_EQUAL(remote_size_of(children), 3);
    for (int i = 0; i < 4; i++)
        CHECK_CLASS(codes[i], i < 3 ? MPI_SUCCESS : MPI_ERR_SPAWN);
    exercise_and_disconnect(children);
    MPI_Info_free(&infos[0]);
    MPI_Info_free(&infos[1]);
}

static void check_inheritance(bool first, char **argv)
{
    int *appnum, found, length;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    CHECK(found && *appnum == !first && first == (rank_in(MPI_COMM_WORLD) == 0));
    char text[MPI_MAX_OBJECT_NAME];
    MPI_Comm_get_name(parent_comm(), text, &length);
    CHECK(strcmp(text, "MPI_COMM_PARENT") == 0);
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(parent_comm(), &handler);
    CHECK(handler == (first ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL));
    MPI_Info hints;
    MPI_Comm_get_info(MPI_COMM_WORLD, &hints);
    MPI_Info_get_string(hints, "mpi_memory_alloc_kinds", &(int){sizeof text}, text, &found);
    CHECK(found && !strstr(text, "mpi:alloc_mem") == !first);
    MPI_Info_free(&hints);
    const char *shape = getenv("SHAPE");
    CHECK(shape && strcmp(shape, first ? "a b" : "the parent's") == 0);
    if (!first)
        return;
    CHECK(strcmp(argv[2], "") == 0 && strcmp(argv[3], "a 'b' $c") == 0 && !argv[4]);
    CHECK(getcwd(text, sizeof text) && strcmp(text, "/") == 0);
}

// The first children, merged with their parents, connect to later children that they do not know.
static void connect_siblings(MPI_Comm local, MPI_Comm bridge)
{
    MPI_Comm inter;
    MPI_Intercomm_create(local, 0, bridge, 0, 7, &inter);
    exercise_and_disconnect(inter);
}

// A window of each kind of memory, across jobs.
static void use_windows(MPI_Comm comm)
{
    const int rank = rank_in(comm), size = size_of(comm);
    for (int allocated = 0; allocated < 2; allocated++) {
        int own, *cell = &own;
        MPI_Win window;
        if (allocated)
            MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, comm, &cell, &window);
        else
            MPI_Win_create(cell, sizeof own, 1, MPI_INFO_NULL, comm, &window);
        *cell = 0;
        MPI_Win_fence(0, window);
        for (int target = 0; target < size; target++)
            MPI_Accumulate(&rank, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_fence(0, window);
        CHECK_EQUAL(*cell, size * (size - 1) / 2);
        MPI_Win_free(&window);
    }
}

static void test_siblings(MPI_Comm elders, bool is_elder)
{
    MPI_Comm family, younger = MPI_COMM_NULL;
    MPI_Intercomm_merge(elders, is_elder, &family);
    if (rank_in(family) == 0)
        younger = spawn_as(program, "younger", 2, MPI_COMM_SELF);
    connect_siblings(family, younger);
    use_windows(family);
    if (younger != MPI_COMM_NULL)
        MPI_Comm_disconnect(&younger);
    MPI_Comm_free(&family);
}

static void check_refusal(const char *command, int ranks, const char *key, const char *value,
                          int class, const char *phrase)
{
    MPI_Info info = info_with(key, value);
    MPI_Comm children;
    int code = MPI_SUCCESS, length;
    const int error =
        MPI_Comm_spawn(command, MPI_ARGV_NULL, ranks, info, 0, MPI_COMM_WORLD, &children, &code);
    CHECK_CLASS(error, class);
    CHECK_CLASS(code, ranks == 1 ? MPI_ERR_SPAWN : MPI_SUCCESS);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(error, text, &length);
    CHECK(strstr(text, phrase));
    const char *call = strstr(text, "MPI_Comm_spawn:");
    CHECK(call && !strstr(call + 1, "MPI_Comm_spawn:"));
    MPI_Info_free(&info);
}

static void test_failures(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    check_refusal("no-such-program", 1, "unknown", "key", MPI_ERR_SPAWN, "no-such-program");
    check_refusal("true", 1, "unknown", "key", MPI_ERR_SPAWN, "MPI_Init");
    check_refusal(NULL, 1, "unknown", "key", MPI_ERR_ARG, "command");
    check_refusal(program, -1, "unknown", "key", MPI_ERR_ARG, "maxprocs");
    check_refusal(program, 1, "wdir", "/no/such", MPI_ERR_SPAWN, "/no/such");
    check_refusal(program, 1, "host", "elsewhere", MPI_ERR_SPAWN, "elsewhere");
    check_refusal(program, 1, "soft", "2:4", MPI_ERR_SPAWN, "soft");
    check_refusal(program, 1, "soft", "1:x", MPI_ERR_INFO_VALUE, "1:x");
    MPI_Comm world = MPI_COMM_WORLD;
    CHECK_CLASS(MPI_Comm_disconnect(&world), MPI_ERR_COMM);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

// An ended job's resources are released at the next spawn, so this waits for each job to end.
static void test_no_growth(void)
{
    int before = 0;
    for (int round = 0; round < 12; round++) {
        MPI_Comm child = spawn_as(program, "brief", 1, MPI_COMM_SELF);
        int pid;
        MPI_Recv(&pid, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&child);
        while (getpgid(pid) >= 0)
            usleep(500);
        before = round == 1 ? open_descriptors() : before;
    }
    CHECK(open_descriptors() <= before);
}

static void play(const char *part, char **argv)
{
    MPI_Comm parent = parent_comm();
    if (strcmp(part, "first") == 0 || strcmp(part, "second") == 0) {
        check_inheritance(*part == 'f', argv);
        exercise(parent);
    } else if (strcmp(part, "elder") == 0) {
        test_siblings(parent, true);
    } else if (strcmp(part, "younger") == 0) {
        connect_siblings(MPI_COMM_WORLD, parent);
    } else if (strcmp(part, "middle") == 0) {
        exercise_and_disconnect(spawn_as(program, "youngest", 1, MPI_COMM_WORLD));
        exercise(parent);
    } else if (strcmp(part, "youngest") == 0) {
        exercise(parent);
    } else {
        MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, parent);
    }
    // The request keeps the communicator alive after the program has freed it.
    MPI_Request unused;
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, parent, &unused);
    MPI_Comm_disconnect(&parent);
    CHECK(parent_comm() == MPI_COMM_NULL);
    MPI_Request_free(&unused);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    program = argv[0];
    CHECK((parent_comm() == MPI_COMM_NULL) == (argc == 1));
    if (argc > 1) {
        play(argv[1], argv);
    } else {
        setenv("SHAPE", "the parent's", 1);
        test_failures();
        test_several_programs();
        exercise_and_disconnect(spawn_as(program, "middle", 2, MPI_COMM_WORLD));
        MPI_Comm elders = spawn_as(program, "elder", 2, MPI_COMM_WORLD);
        test_siblings(elders, false);
        MPI_Comm_disconnect(&elders);
        if (size_of(MPI_COMM_WORLD) == 1)
            test_no_growth();
    }
    MPI_Finalize();
    return 0;
}
