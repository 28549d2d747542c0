// The job that files.py saves: it writes files, and times that before and after a checkpoint.
//
//   scratch MIB  rewrites an open file of that size in place, in blocks of 1 MiB
//   append MIB   appends as much again to an open file of that size
//   new COUNT    writes that many new files of 1 KiB, one each millisecond
//   old COUNT    rewrites as many that exist
//   tell COUNT   makes that many calls that the filter lets pass
//   seek COUNT   makes as many that it shows to the recorder
//
// It prints "ready" for the checkpoint, and goes on once there is a file "saved". Its last line has
// the seconds that the work took before, the longest pause, and the seconds
// afterwards.
#include "await.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char block[1 << 20];
static long amount;
static int fd = -1;

static void put(int to, size_t bytes)
{
    if (write(to, block, bytes) != (ssize_t)bytes)
        err(EXIT_FAILURE, "cannot write");
}

static double write_large(int rewinds)
{
    const double start = MPI_Wtime();
    for (long i = 0; i < amount; i++)
        put(fd, sizeof block);
    if (rewinds)
        lseek(fd, 0, SEEK_SET);
    return MPI_Wtime() - start;
}

// Only the time in the calls counts.
static double write_small(long first)
{
    double busy = 0;
    const double begun = MPI_Wtime();
    for (long i = 0; i < amount; i++) {
        char name[32];
        snprintf(name, sizeof name, "%ld.out", first + i);
        while (MPI_Wtime() < begun + (double)i / 1000)
            ;
        const double start = MPI_Wtime();
        const int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
        put(file, 1024);
        close(file);
        busy += MPI_Wtime() - start;
    }
    return busy;
}

static double call(int seeks)
{
    const double start = MPI_Wtime();
    for (long i = 0; i < amount; i++)
        lseek(fd, 0, seeks ? SEEK_SET : SEEK_CUR);
    return MPI_Wtime() - start;
}

static double work(const char *kind, int round)
{
    if (strcmp(kind, "scratch") == 0 || strcmp(kind, "append") == 0)
        return write_large(*kind == 's');
    if (strcmp(kind, "new") == 0 || strcmp(kind, "old") == 0)
        return write_small(*kind == 'n' ? round * amount : 0);
    return call(strcmp(kind, "seek") == 0);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    amount = strtol(argv[2], NULL, 10);
    memset(block, 1, sizeof block);
    fd = open("large", O_RDWR | O_CREAT, 0644);
    work(argv[1], 0);
    sync(); // both rounds start with nothing to flush
    const double before = work(argv[1], 1);
    puts("ready");
    fflush(stdout);
    const double pause = await_file("saved");
    printf("%f %f %f\n", before, pause, work(argv[1], 2));
    return MPI_Finalize();
}
