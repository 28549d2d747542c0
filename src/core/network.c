// Starts the network, pauses it around a checkpoint, and keeps it safe while the process exits.
#include "core/network.h"

#include "base/fatal.h"
#include "base/lock.h"
#include "boot/boot.h"
#include "common/clock.h"
#include "common/compiler.h"
#include "core/progress_thread.h"
#include "os/os.h"

#include <stdlib.h>

// It guards all of this file, and is held while the progress thread starts and stops.
static struct lock lock = LOCK_INIT(network);
static void (*before_start)(void);
static bool is_wanted, is_open, is_served;
static _Atomic uint32_t is_paused;
static _Atomic bool is_exiting;

void network_call_before_start(void (*function)(void))
{
    before_start = function;
}

static void set_served(bool serve)
{
    if (is_served && !serve)
        progress_thread_release(PROGRESS_NETWORK);
    else if (!is_served && serve && progress_thread_retain(PROGRESS_NETWORK))
        fatal(1, "%s", thread_self()->error_text);
    is_served = serve;
}

// libfabric shuts down in a destructor, and neither the progress thread nor a checkpoint may be
// inside it then. The network stays open, since a later exit handler may still call MPI.
static void prepare_for_exit(bool stops_serving)
{
    if (!boot_is_rank() || !network_is_used())
        return;
    lock_acquire_always(&lock);
    while (is_paused) {
        lock_release_always(&lock);
        futex_wait(&is_paused, true, SECOND);
        lock_acquire_always(&lock);
    }
    is_exiting = true;
    if (stops_serving)
        set_served(false);
    lock_release_always(&lock);
}

// If MPI is still in use, a later exit handler may finalize it, which needs the progress thread.
static void begin_exit(void)
{
    prepare_for_exit(!boot_is_active());
}

after_main static void end_exit(void)
{
    prepare_for_exit(true);
}

void network_note_finalize(void)
{
    WITHOUT_CALL_LOCK();
    if (is_exiting)
        begin_exit();
}

static const char *open_and_serve(void)
{
    const bool is_first = !network_is_used();
    const char *problem = is_open ? NULL : network_open();
    if (problem)
        return problem;
    is_open = true;
    set_served(true);
    if (is_first) // Registered after libfabric's exit handlers, so that it runs before them.
        atexit(begin_exit);
    return NULL;
}

const char *network_start(void)
{
    if (before_start)
        before_start();
    WITH_LOCK_ALWAYS(&lock);
    const char *problem = is_paused ? NULL : open_and_serve();
    is_wanted |= !problem;
    return problem;
}

// A rank that is exiting keeps its sockets, which keep the job from being saved until it has gone.
void network_drain_for_checkpoint(bool (*is_called_off)(void))
{
    lock_acquire_always(&lock);
    is_paused = !is_exiting;
    const bool drains = is_paused && is_open;
    if (drains) {
        network_suspend();
        is_open = false;
    }
    lock_release_always(&lock);
    while (drains && !network_is_drained() && !is_called_off())
        futex_wait(&is_paused, true, 200 * MICROSECOND);
}

void network_close_for_checkpoint(void)
{
    WITH_LOCK_ALWAYS(&lock);
    if (is_paused && is_served) {
        set_served(false);
        network_close();
    }
}

void network_resume_after_checkpoint(void)
{
    lock_acquire_always(&lock);
    const char *problem = NULL;
    if (is_paused && is_wanted) {
        set_served(false); // The progress thread may be asleep on a descriptor about to be closed.
        problem = open_and_serve();
    }
    is_paused = false;
    lock_release_always(&lock);
    futex_wake(&is_paused, 1);
    if (problem)
        fatal(1, "after a checkpoint, %s", problem);
}
