// What one thread can ask the kernel about the other threads that run.
#include "os/os.h"

#include "common/clock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_POLLING_TURN (50 * MICROSECOND)

// The process must register first, and again after a restart.
bool fence_all_threads(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) == 0 ||
           (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) == 0 &&
            syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) == 0);
}

static long preemptions(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nivcsw : 0;
}

// The scheduler may ignore one yield of a thread that has only just woken.
enum processor_use processor_use_by_others(void)
{
    const long before = preemptions();
    const int64_t start = clock_now();
    for (int tries = 0; tries < 2; tries++) {
        sched_yield();
        if (clock_now() - start > LONGEST_POLLING_TURN)
            return USE_COMPUTING;
    }
    return preemptions() == before ? USE_NONE : USE_POLLING;
}
