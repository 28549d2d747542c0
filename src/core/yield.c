// Times each sched_yield, and stops yielding for a while if too many are slow.
#include "core/poll.h"

#include "base/lock.h"
#include "common/clock.h"
#include "core/progress.h"

#include <sched.h>

#define SLOW_YIELD (500 * MICROSECOND)
#define SPIN_BEFORE_SLEEP (30 * MICROSECOND)
#define TIME_TO_SEE_A_GAP (4 * MILLISECOND)
#define LONGEST_PAUSE (200 * MILLISECOND)

// A slow yield adds SLOW_WEIGHT to the score, and a quick one subtracts 1. So three slow ones in
// about fifty reach the threshold, but the occasional one beside a computing rank does not.
enum { SLOW_WEIGHT = 16, SCORE_THRESHOLD = 40, HIGHEST_SCORE = 64, PAUSE_FACTOR = 32 };

static _Thread_local int slow_score __attribute__((tls_model("initial-exec")));
static _Thread_local int64_t paused_until __attribute__((tls_model("initial-exec")));
static _Thread_local int64_t last_call __attribute__((tls_model("initial-exec")));
static _Thread_local int64_t last_gap __attribute__((tls_model("initial-exec")));

// A process has one futex, so each message would wake all its sleeping threads. Yielding is
// therefore paused only in a process with a single thread.
static bool is_only_thread(void)
{
    if (!threads_are_concurrent)
        return true;
    int count = 0;
    thread_for_each (thread)
        count += !thread->is_progress_thread;
    return count <= 1;
}

// A process that made yields slow would also preempt this thread now and then, which shows as a gap
// between calls. With no such gap, the cause was the job's own ranks, and the pause ends early.
bool yield_is_costly(int64_t now)
{
    // The clock may have jumped at a restart.
    if (now >= paused_until || paused_until - now > LONGEST_PAUSE)
        return false;
    if (now - last_call >= SLOW_YIELD)
        last_gap = now;
    last_call = now;
    if (host_is_oversubscribed && now - last_gap > TIME_TO_SEE_A_GAP)
        paused_until = 0;
    return paused_until;
}

void yield_processor(int64_t now)
{
    sched_yield();
    const int64_t lost = clock_now() - now;
    slow_score = lost < SLOW_YIELD ? (int)max64(slow_score - 1, 0)
                                   : (int)min64(slow_score + SLOW_WEIGHT, HIGHEST_SCORE);
    const bool may_sleep = is_only_thread() && setting(spin_time) <= LONGEST_PAUSE;
    if (lost >= SLOW_YIELD && slow_score >= SCORE_THRESHOLD && may_sleep)
        paused_until = now + lost + min64(PAUSE_FACTOR * lost, LONGEST_PAUSE);
}

bool yield_while_idle(int64_t now, int64_t idle_since)
{
    const int64_t idle = now - idle_since;
    if (yield_is_costly(now))
        return !host_is_oversubscribed && idle < min64(setting(spin_time), SPIN_BEFORE_SLEEP);
    if (idle < setting(spin_time))
        yield_processor(now);
    return idle < setting(spin_time);
}
