// The anchor, and all that the library must put right in a restarted process.
#include "common/anchor.h"

#include "base/thread.h"
#include "boot/boot.h"
#include "boot/lifeline.h"
#include "common/clock.h"
#include "mpit/counters.h"
#include "transport/shm/shm.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

// Any thread may be anywhere, so this takes no lock and does not allocate.
static long restarted(const struct restart_news *news)
{
    const int saved = errno;
    if (thread_current)
        thread_current->id = gettid();
    if (news) {
        nanoseconds_skipped += news->nanoseconds_skipped;
        cycles_skipped += news->cycles_skipped;
        boot_rejoin(news->launcher, news->job);
        shm_restarted();
        pins.refused = false;
        restart_count = ++anchor.restarts;
        anchor.asked += (STEPS - anchor.asked % STEPS) % STEPS;
    }
    errno = saved;
    return SYS_getpid;
}

struct anchor anchor
    __attribute__((aligned(ANCHOR_ALIGNMENT))) = {ANCHOR_MAGIC,
                                                  &anchor,
                                                  ANCHOR_VERSION,
                                                  &pins,
                                                  &lifeline,
                                                  .restarted = restarted,
                                                  .finish_transfer = finish_transfer,
                                                  .relays = signal_relays};

uint64_t probe_checkpoints(void *object, int element)
{
    return anchor.checkpoints;
}

uint64_t probe_checkpoint_restarts(void *object, int element)
{
    return anchor.restarts;
}

uint64_t probe_checkpoint_pause(void *object, int element)
{
    return (uint64_t)((double)anchor.pause_nanoseconds / SECOND * (double)ticks_per_second);
}

uint64_t probe_checkpoint_bytes(void *object, int element)
{
    return anchor.bytes_written;
}
