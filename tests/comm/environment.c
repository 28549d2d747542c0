// Hardware splits, memory, time, and what the library says of itself.
// RUN: ranks=3
// RUN: ranks=3 threads LUCID_TRANSPORT=net
#include "hosts.h"
#include "members.h"

#include <sched.h>

static MPI_Comm split_by(int type, const char *key, const char *value)
{
    MPI_Info info = info_with(key, value);
    MPI_Comm comm;
    MPI_Comm_split_type(MPI_COMM_WORLD, type, -rank_in(MPI_COMM_WORLD), info, &comm);
    MPI_Info_free(&info);
    return comm;
}

// Ranks 0 and 2 take the job's first processor, and rank 1 its last. Returns whether they differ.
static bool pin(int rank)
{
    int ends[2] = {-sched_getcpu(), sched_getcpu()};
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &set)) {
            ends[0] = -cpu > ends[0] ? -cpu : ends[0];
            ends[1] = cpu;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, ends, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    CPU_ZERO(&set);
    CPU_SET(rank == 1 ? ends[1] : -ends[0], &set);
    CHECK_EQUAL(sched_setaffinity(0, sizeof set, &set), 0);
    return ends[1] != -ends[0];
}

static void hardware(int rank)
{
    const int reversed[] = {2, 1, 0}, *neighbors = rank == 1 ? &rank : (const int[]){2, 0};
    const char *key = "mpi_hw_resource_type";
    check_and_free(split_by(MPI_COMM_TYPE_SHARED, "no", "hint"), rank, 3, reversed);
    check_and_free(split_by(MPI_COMM_TYPE_HW_GUIDED, key, "mpi_shared_memory"), rank, 3, reversed);
    check_and_free(split_by(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), rank, 1,
                   &rank);
    CHECK(split_by(MPI_COMM_TYPE_HW_GUIDED, key, "abacus") == MPI_COMM_NULL);

    const bool apart = pin(rank);
    const int count = !apart ? 3 : rank == 1 ? 1 : 2;
    check_and_free(split_by(MPI_COMM_TYPE_HW_GUIDED, key, "hwloc://PU"), rank, count,
                   apart ? neighbors : reversed);
    MPI_Comm comm = split_by(MPI_COMM_TYPE_HW_UNGUIDED, "no", "hint");
    CHECK_EQUAL(comm != MPI_COMM_NULL, apart);
    if (apart)
        check_and_free(comm, rank, count, neighbors);
    MPI_Info info;
    MPI_Get_hw_resource_info(&info);
    CHECK(info_says(info, "hwloc://PU", "true"));
    MPI_Info_free(&info);
}

// No part of a split spans hosts, even though all hosts number their processors alike.
static void hardware_of_hosts(void)
{
    MPI_Comm host = own_host();
    pin(0);
    MPI_Comm parts[] = {split_by(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "hwloc://PU"),
                        split_by(MPI_COMM_TYPE_HW_UNGUIDED, "no", "hint")};
    for (int i = 0; i < 2; i++) {
        CHECK_EQUAL(size_of(parts[i]), size_of(host));
        MPI_Comm_free(&parts[i]);
    }
    MPI_Comm_free(&host);
    check_and_free(split_by(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD"),
                   rank_in(MPI_COMM_WORLD), 3, (int[]){2, 1, 0});
}

static void memory(void)
{
    char *memory;
    MPI_Info info = info_with("mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(10, info, &memory);
    CHECK_EQUAL((uintptr_t)memory % 65536, 0);
    MPI_Free_mem(memory);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
    CHECK_FAILS(MPI_Alloc_mem(10, info, &memory), MPI_ERR_INFO_VALUE, "power of two");
    MPI_Info_free(&info);
}

static void abi(void)
{
    MPI_Info info;
    MPI_Abi_get_info(&info);
    CHECK(info_says(info, "mpi_count_size", "8"));
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
    CHECK(info_says(info, "mpi_integer_size", "4") &&
          info_says(info, "mpi_real8_supported", "true"));
    CHECK_FAILS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI, "built in");
    MPI_Info_free(&info);
    int yes = -1, no = -1, known;
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &known);
    CHECK(known && yes == 1 && no == 0);

    MPI_Status status = {.MPI_TAG = 5}, back;
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_Status_set_elements(&status, MPI_INT, 9);
    MPI_Status_c2f(&status, fortran);
    MPI_Status_f2c(fortran, &back);
    MPI_Get_count(&back, MPI_INT, &known);
    CHECK(fortran[MPI_F_TAG] == 5 && known == 9);
}

int main(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(text, &length);
    CHECK(strstr(text, "Lucid MPI") == text && length == (int)strlen(text));
    MPI_Info early;
    MPI_Info_create_env(0, NULL, &early);
    CHECK(info_says(early, "maxprocs", "3"));
    MPI_Info_free(&early);
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

    // The clock is common to all ranks.
    double latest = MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &latest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    CHECK(MPI_Wtime() >= latest && MPI_Wtick() > 0);
    if (world_is_spread())
        hardware_of_hosts();
    else
        hardware(rank_in(MPI_COMM_WORLD));
    memory();
    abi();
    MPI_Finalize();
}
