// Lower bounds that the hardware and the kernel set, without MPI. Each argument prints the seconds:
//   copy:BYTES   for one core to copy so many bytes
//   atomic:0     for one atomic addition
//   turns:N      until each of N processes that only yield has had a processor
//   spawn:N      to start N empty programs and see them end
#include <err.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BYTES_TO_COPY = 128 << 20, ADDITIONS = 1 << 20, MEETINGS = 2000, PAGE = 4096 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double copy(size_t bytes)
{
    // Called through a volatile pointer, so that the compiler keeps every copy.
    void *(*volatile copy_bytes)(void *, const void *, size_t) = memcpy;
    char *from = aligned_alloc(PAGE, 2 * bytes);
    if (!from || !bytes)
        errx(1, "cannot copy %zu bytes", bytes);
    memset(from, 1, 2 * bytes);
    copy_bytes(from + bytes, from, bytes);
    size_t copies = BYTES_TO_COPY / bytes + 1;
    double start = now();
    for (size_t i = 0; i < copies; i++)
        copy_bytes(from + bytes, from, bytes);
    double seconds = (now() - start) / (double)copies;
    free(from);
    return seconds;
}

static double add(void)
{
    static atomic_long sum;
    double start = now();
    for (int i = 0; i < ADDITIONS; i++)
        atomic_fetch_add(&sum, 1);
    return (now() - start) / ADDITIONS;
}

static void await_children(void)
{
    while (wait(NULL) > 0)
        continue;
}

// Spreads the processes evenly over the CPUs, which the kernel would do only after a while.
static void settle(size_t process)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    long skipped = (long)process % CPU_COUNT(&cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && skipped-- != 0)
            CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static double take_turns(size_t processes)
{
    atomic_size_t *arrivals =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (arrivals == MAP_FAILED)
        err(1, "mmap");
    double start = now();
    for (size_t process = 0; process < processes; process++) {
        const pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child > 0)
            continue;
        settle(process);
        for (size_t meeting = 1; meeting <= MEETINGS; meeting++)
            for (atomic_fetch_add(arrivals, 1); atomic_load(arrivals) < meeting * processes;)
                sched_yield();
        _exit(0);
    }
    await_children();
    return (now() - start) / MEETINGS;
}

static double spawn(size_t processes, char *program)
{
    double start = now();
    for (size_t i = 0; i < processes; i++)
        if (posix_spawn(NULL, program, NULL, NULL, (char *[]){program, NULL}, environ))
            errx(1, "cannot start %s", program);
    await_children();
    return now() - start;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *kind = argv[i], *colon = strchr(kind, ':');
        const size_t size = colon ? strtoul(colon + 1, NULL, 10) : 0;
        const double seconds = strstr(kind, "copy")    ? copy(size)
                               : strstr(kind, "turns") ? take_turns(size)
                               : strstr(kind, "spawn") ? spawn(size, argv[0])
                                                       : add();
        printf("result %s %g\n", kind, seconds);
        fflush(stdout);
    }
    return 0;
}
