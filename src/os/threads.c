// What one thread can ask the kernel about the other threads that run.
#include "os/os.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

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
bool processor_is_otherwise_idle(void)
{
    const long before = preemptions();
    for (int tries = 0; tries < 2; tries++) {
        sched_yield();
        if (preemptions() != before)
            return false;
    }
    return true;
}
