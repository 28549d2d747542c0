// The socket on which a rank reports to its launcher, and whose closing ends them both.
#include "boot/lifeline.h"

#include "base/exit.h"
#include "boot/boot.h"
#include "boot/other.h"
#include "boot/other_watch.h"
#include "common/compiler.h"
#include "common/local_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

_Atomic uint64_t launcher_name; // sequentially consistent; a look-up may race with the first spawn
void (*boot_before_abort)(void);

int lifeline = -1;
static bool in_use;
static volatile sig_atomic_t abort_status;

static void tell_launcher(enum boot_request_kind kind, int value)
{
    struct boot_request request = {.version = BOOT_VERSION, .kind = kind, .value = value};
    if (lifeline >= 0)
        local_send(lifeline, &request, sizeof request, -1);
}

int launcher_ask(struct boot_request request, int attached)
{
    request.version = BOOT_VERSION;
    const int connection = local_connect(launcher_name);
    if (connection < 0 || local_send(connection, &request, sizeof request, attached))
        return connection;
    return close_with_error(connection, errno);
}

// A forked child is not the rank, and must not hide the rank's death.
static void forget_lifeline(void)
{
    if (lifeline >= 0)
        close(lifeline);
    lifeline = -1;
}

static before_main void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_lifeline);
}

// Under a wrapper, the launcher has no other way to tell an exit from a kill.
after_main static void announce_exit(void)
{
    tell_launcher(BOOT_EXITING, 0);
}

void lifeline_hold(int socket, uint64_t launcher)
{
    if (lifeline < 0) {
        lifeline = socket;
    } else { // after a restart; a thread may be about to use the old number
        dup3(socket, lifeline, O_CLOEXEC);
        close(socket);
    }
    launcher_name = launcher;
    if (in_use)
        tell_launcher(BOOT_ACTIVE, true);
}

void lifeline_arm(void)
{
    fcntl(lifeline, F_SETOWN, getpid());
    fcntl(lifeline, F_SETSIG, SIGKILL);
    fcntl(lifeline, F_SETFL, O_ASYNC);
}

void lifeline_release(void)
{
    fcntl(lifeline, F_SETFL, 0);
    forget_lifeline();
}

void boot_set_active(bool active)
{
    if (active)
        boot_log_launcher();
    in_use = active;
    tell_launcher(BOOT_ACTIVE, active);
    other_watch_set_active(active);
}

bool boot_is_active(void)
{
    return in_use;
}

static void exit_now(int signal)
{
    (void)signal;
    _exit(abort_status);
}

_Noreturn void boot_abort(int code)
{
    abort_status = boot_abort_status(code);
    // Flushing waits for each stream's lock, which a thread that is reading may hold for ever.
    signal(SIGALRM, exit_now);
    alarm(1);
    fflush(stdout);
    fflush(stderr);
    if (boot_before_abort) {
        alarm(0);
        boot_before_abort();
        alarm(1);
    }
    tell_launcher(BOOT_ABORT, code);
    fflush(NULL);
    other_launcher_abort(abort_status);
    _exit(abort_status);
}
