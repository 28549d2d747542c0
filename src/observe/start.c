// Hooks this layer into the library's life, and shows tools where to look.
#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/commands.h"
#include "boot/lifeline.h"
#include "observe/observe.h"
#include "observe/recorder.h"
#include "observe/roots.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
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

bool observe_run_tool(const char *command)
{
    if (!launcher_name) // under Yama, our own children may then read our memory
        prctl(PR_SET_PTRACER, (unsigned long)getpid(), 0UL, 0UL, 0UL);
    pid_t tool;
    const int error =
        command_start(&tool, (const char *[]){"lucid", command, "-", NULL}, boot.segment_fd);
    if (error) {
        warn_user("cannot run `lucid %s`: %s; add Lucid's bin folder to PATH", command,
                  strerror(error));
        return false;
    }
    int status = 0; // and so it stays if the program reaps its children itself
    TEMP_FAILURE_RETRY(waitpid(tool, &status, 0));
    return status == 0;
}

// Returns whether all is well.
static bool finish_alone(void)
{
    static atomic_flag is_finished = ATOMIC_FLAG_INIT;
    return !must_finish || atomic_flag_test_and_set(&is_finished) || observe_run_tool("finish");
}

static void finish_at_abort(void)
{
    finish_alone();
}

static void opened(void)
{
    own_mailbox->notice.roots = (uintptr_t)&roots;
    is_open = true;
    if (!recording_is_wanted())
        return;
    if (!dossier && !launcher_name) {
        must_finish = true;
        boot_before_abort = finish_at_abort;
    }
    dossier_open();
}

static void closed(void)
{
    is_open = false;
    if (dossier)
        dossier_close();
}

// A process that ends while MPI is in use fails the job, which needs no proof.
__attribute__((destructor)) static void leave(void)
{
    const bool is_rank = own_mailbox && boot_is_rank();
    if (is_rank && !is_open)
        atomic_store(&own_mailbox->notice.spell, SPELL_FOR_EVER);
    if (!is_rank || !must_finish)
        return;
    fflush(NULL);
    if (!finish_alone())
        _exit(1);
}

before_main static void hook_in(void)
{
    observer.opened = opened;
    observer.closed = closed;
    observer.control = dossier_pause;
    observer.dozing = blocked_dozing;
    observer.roused = blocked_roused;
}
