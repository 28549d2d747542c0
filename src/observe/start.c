// Hooks this layer into the library's life, and shows tools where to look.
#include "base/exit.h"
#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/lifeline.h"
#include "boot/other.h"
#include "observe/observe.h"
#include "observe/parts.h"
#include "observe/recorder.h"
#include "observe/roots.h"
#include "transport/shm/job.h"

#include <stdio.h>
#include <unistd.h>

static const struct roots roots = {.version = LUCID_VERSION,
                                   .layout = ROOTS_LAYOUT,
                                   .threads = &thread_records,
                                   .channels = channel_table,
                                   .requests = &request_class,
                                   .comms = &comm_class,
                                   .receive_type = &receive_type,
                                   .settings = &settings};

static bool is_open;
static bool must_finish; // there is a recording, and no mpiexec to have it written out
static bool has_failed;

// For the process, or under another launcher for its node.
static bool is_first_to_finish(void)
{
    return !atomic_exchange(&own_job.header->is_finished, true);
}

static void finish_at_abort(void)
{
    if (is_first_to_finish())
        lucid_run("finish", -1);
}

static void opened(void)
{
    own_mailbox->notice.roots = (uintptr_t)&roots;
    is_open = true;
    if (!recording_is_wanted())
        return;
    if (!dossier && !launcher_name) {
        must_finish = true;
        observer.wants_meeting = other_launcher;
        boot_before_abort = finish_at_abort;
    }
    dossier_open();
}

static void met(struct comm *world)
{
    if (dossier) {
        observe_leave(thread_self());
        dossier_close();
    }
    must_finish = false;
    boot_before_abort = NULL;
    has_failed = !recordings_gather(world);
}

static void closed(void)
{
    is_open = false;
    if (dossier)
        dossier_close();
}

static void finish_at_exit(void)
{
    if (boot.size == 1 || is_open)
        has_failed = is_first_to_finish() && !lucid_run("finish", -1);
    else if (boot.rank == 0)
        warn_user("under this launcher only MPI_Finalize writes a report or a trace; use Lucid's "
                  "mpiexec");
}

// A process that ends while MPI is in use fails the job, which needs no proof.
after_main static void leave(void)
{
    if (!own_mailbox || !boot_is_rank())
        return;
    if (!is_open)
        atomic_store(&own_mailbox->notice.spell, SPELL_FOR_EVER);
    if (must_finish || has_failed)
        fflush(NULL);
    if (must_finish)
        finish_at_exit();
    if (has_failed)
        _exit(1);
}

before_main static void hook_in(void)
{
    observer.opened = opened;
    observer.met = met;
    observer.closed = closed;
    observer.control = dossier_pause;
    observer.named = dossier_note_name;
    observer.dozing = blocked_dozing;
    observer.roused = blocked_roused;
}
