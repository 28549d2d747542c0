// One message of more than 2^31 bytes and elements, by each way that large data moves.
// RUN: ranks=2
// RUN: ranks=2 LUCID_SINGLE_COPY=0
#include "check.h"

#include <sys/mman.h>

// The bytes of these would wrap around to 8.
static void check_absurd_counts(void)
{
    const MPI_Count count = ((MPI_Count)1 << 61) + 1;
    double value = 0;
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPI_Send_c(&value, count, MPI_DOUBLE, 0, 0, self), MPI_ERR_COUNT);
    CHECK_EQUAL(MPI_Recv_c(&value, count, MPI_DOUBLE, MPI_PROC_NULL, 0, self, MPI_STATUS_IGNORE),
                MPI_ERR_COUNT);
    CHECK_EQUAL(MPI_Allreduce_c(MPI_IN_PLACE, &value, count, MPI_DOUBLE, MPI_SUM, self),
                MPI_ERR_COUNT);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    check_absurd_counts();
    const MPI_Count bytes = ((MPI_Count)1 << 31) + 12345, step = 1000003;
    char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    if (rank_in(MPI_COMM_WORLD) == 0) {
        for (MPI_Count i = bytes - 1; i >= 0; i -= step)
            data[i] = (char)(1 + i % 101);
        MPI_Send_c(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        madvise(data, bytes, MADV_HUGEPAGE); // fewer page faults
        MPI_Status status;
        MPI_Recv_c(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Count count;
        int narrow;
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        MPI_Get_count(&status, MPI_BYTE, &narrow);
        CHECK(count == bytes && narrow == MPI_UNDEFINED);
        for (MPI_Count i = bytes - 1; i > 0; i -= step)
            CHECK(data[i] == 1 + i % 101 && data[i - 1] == 0);
    }
    MPI_Finalize();
}
