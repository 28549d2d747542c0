// Learns whether yielding pays.
#include "core/yield.h"

#include "base/lock.h"
#include "common/clock.h"
#include "core/progress.h"

#include <sched.h>

#define SLOW_YIELD (500 * MICROSECOND)
#define SPIN_BESIDE_OTHERS (30 * MICROSECOND)
#define CALM (4 * MILLISECOND)
#define LONGEST_PAUSE (200 * MILLISECOND)

// A slow yield now and then is only a rank that computes; three among fifty are a habit.
enum { SLOW_WEIGHT = 16, HABIT = 40, MOST_SUSPICION = 64, PAUSE_PER_LOSS = 32 };

// A process has one word to sleep on, so several sleeping threads would all be woken by each
// message. They keep yielding, and these serve the only thread of a process.
static _Thread_local int suspicion __attribute__((tls_model("initial-exec")));
static _Thread_local int64_t paused_until __attribute__((tls_model("initial-exec")));

static _Thread_local int64_t last_look __attribute__((tls_model("initial-exec")));
static _Thread_local int64_t last_gap __attribute__((tls_model("initial-exec")));

static bool is_only_thread(void)
{
    return !threads_are_concurrent || !load_acquire(&thread_records)->next;
}

// Whoever made yields slow would also take the processor now and then. If nobody does, it was the
// job's own ranks, which have since turned to shorter work.
bool yield_is_costly(int64_t now)
{
    // The clock may be another after a restart.
    if (now >= paused_until || paused_until - now > LONGEST_PAUSE)
        return false;
    if (now - last_look >= SLOW_YIELD)
        last_gap = now;
    last_look = now;
    if (machine_is_crowded && now - last_gap > CALM)
        paused_until = 0;
    return paused_until;
}

void yield_processor(int64_t now)
{
    sched_yield();
    const int64_t lost = clock_now() - now;
    suspicion = lost < SLOW_YIELD ? (int)max64(suspicion - 1, 0)
                                  : (int)min64(suspicion + SLOW_WEIGHT, MOST_SUSPICION);
    const bool may_sleep = is_only_thread() && setting(spin_time) <= LONGEST_PAUSE;
    if (lost >= SLOW_YIELD && suspicion >= HABIT && may_sleep)
        paused_until = now + lost + min64(PAUSE_PER_LOSS * lost, LONGEST_PAUSE);
}

bool yield_while_idle(int64_t now, int64_t idle_since)
{
    const int64_t idle = now - idle_since;
    if (yield_is_costly(now))
        return !machine_is_crowded && idle < min64(setting(spin_time), SPIN_BESIDE_OTHERS);
    if (idle < setting(spin_time))
        yield_processor(now);
    return idle < setting(spin_time);
}
