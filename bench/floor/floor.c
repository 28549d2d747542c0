// What the hardware needs with no MPI at all: `floor line copy:BYTES...` prints the seconds to pass
// one cache line between two cores, and for one core to copy so many bytes.
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUND_TRIPS = 20000, BYTES_TO_COPY = 128 << 20, PAGE = 4096 };

// Each release store pairs with the other thread's acquire load.
static alignas(128) atomic_long ball;
static cpu_set_t allowed;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Player 0 takes the first allowed processor, player 1 the next.
static void pin(int player)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == player)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void play(long turn, long end)
{
    for (; turn < end; turn += 2) {
        while (atomic_load_explicit(&ball, memory_order_acquire) != turn)
            continue;
        atomic_store_explicit(&ball, turn + 1, memory_order_release);
    }
}

static void *second_player(void *unused)
{
    pin(1);
    play(1, 4L * ROUND_TRIPS);
    return unused;
}

static double pass_line(void)
{
    pthread_t second;
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (CPU_COUNT(&allowed) < 2 || pthread_create(&second, NULL, second_player, NULL) != 0) {
        fputs("floor: passing a cache line takes two processors\n", stderr);
        exit(1);
    }
    pin(0);
    play(0, 2L * ROUND_TRIPS);
    double start = now();
    play(2L * ROUND_TRIPS, 4L * ROUND_TRIPS);
    double seconds = (now() - start) / (2.0 * ROUND_TRIPS);
    pthread_join(second, NULL);
    return seconds;
}

static double copy(size_t bytes)
{
    // Called through a volatile pointer, so that the compiler keeps every copy.
    void *(*volatile copy_bytes)(void *, const void *, size_t) = memcpy;
    char *from = aligned_alloc(PAGE, 2 * bytes);
    if (!from) {
        perror("floor");
        exit(1);
    }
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

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *size = strchr(argv[i], ':');
        printf("result %s %g\n", argv[i], size ? copy(strtoul(size + 1, NULL, 10)) : pass_line());
    }
    return 0;
}
