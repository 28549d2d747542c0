// A process that spawns job after job gives back the address space of each that has ended.
// RUN: ranks=1 threads one_host
#include "dynamic.h"

#include <signal.h>
#include <unistd.h>

enum { JOBS = 12, WINDOW_OF_A_JOB = 32 << 20 };

static long address_space(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(line, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void use_shared_file_pointer(MPI_Comm comm)
{
    char path[64];
    snprintf(path, sizeof path, "address_space.%d", getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, comm);
    MPI_File file;
    CHECK_EQUAL(MPI_File_open(comm, path,
                              MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE,
                              MPI_INFO_NULL, &file),
                MPI_SUCCESS);
    MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Offset position;
    MPI_File_get_position_shared(file, &position);
    CHECK_EQUAL(position, size_of(comm));
    MPI_File_close(&file);
}

// The child is rank 0, so the window and the shared file pointer lie in its job's memory.
static void work_together(MPI_Comm inter, bool is_parent)
{
    MPI_Comm all;
    MPI_Win window;
    int *own;
    MPI_Intercomm_merge(inter, is_parent, &all);
    MPI_Win_allocate(sizeof *own, sizeof *own, MPI_INFO_NULL, all, &own, &window);
    MPI_Win_fence(0, window);
    const int rank = rank_in(all);
    MPI_Put(&rank, 1, MPI_INT, !rank, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQUAL(*own, !rank);
    MPI_Win_free(&window);
    use_shared_file_pointer(all);
    MPI_Comm_free(&all);
    exercise_and_disconnect(inter);
}

static void run_child(const char *program)
{
    MPI_Comm child = spawn_as(program, "child", 1, MPI_COMM_SELF);
    pid_t process;
    MPI_Recv(&process, sizeof process, MPI_BYTE, 0, 0, child, MPI_STATUS_IGNORE);
    work_together(child, true);
    while (kill(process, 0) == 0) // a job's memory is unmapped only after it has ended
        usleep(1000);
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    if (parent_comm() != MPI_COMM_NULL) {
        MPI_Send(&(pid_t){getpid()}, sizeof(pid_t), MPI_BYTE, 0, 0, parent_comm());
        work_together(parent_comm(), false);
        return MPI_Finalize();
    }
    run_child(argv[0]);
    const long before = address_space();
    for (int job = 0; job < JOBS; job++)
        run_child(argv[0]);
    const long growth = address_space() - before;
    printf("%ld bytes for each job\n", growth / JOBS);
    CHECK(growth < WINDOW_OF_A_JOB);
    return MPI_Finalize();
}
