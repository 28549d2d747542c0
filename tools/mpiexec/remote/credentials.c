// Holds the credentials, and finds out whether two hosts are on one physical machine.
#include "mpiexec/remote/credentials.h"

#include "common/clock.h"

#include <sched.h>
#include <sys/stat.h>

// Boot times this many nanoseconds apart count as equal. Machines booted together differ far more.
enum { SAME_MOMENT = 2000, CLOCK_READINGS = 8 };

struct credentials credentials;

// A delay between reading the two clocks can only make the result later, so the earliest is best.
static int64_t boot_time(void)
{
    int64_t earliest = INT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        const int64_t running = clock_now();
        struct timespec date;
        clock_gettime(CLOCK_REALTIME, &date);
        const int64_t booted = date.tv_sec * SECOND + date.tv_nsec - running;
        earliest = booted < earliest ? booted : earliest;
    }
    return earliest;
}

struct machine machine_identify(void)
{
    struct machine machine = {.booted = boot_time()};
    // Among thousands of machines two may have equal boot times, so a second time stamp is added.
    struct stat device;
    if (stat("/dev/null", &device) == 0)
        machine.digest = device.st_ctim.tv_nsec;
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0)
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            machine.digest = 3 * machine.digest + CPU_ISSET(cpu, &mask);
    return machine;
}

bool is_same_machine(struct machine a, struct machine b)
{
    return a.digest == b.digest && a.booted < b.booted + SAME_MOMENT &&
           b.booted < a.booted + SAME_MOMENT;
}
