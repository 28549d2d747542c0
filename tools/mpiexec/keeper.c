// The keeper: the parent of all ranks, which sees the job through from start to end.
#include "keeper.h"

#include "boot/local.h"
#include "cards.h"
#include "checkpoints.h"
#include "clock.h"
#include "descendants.h"
#include "inspector.h"
#include "job.h"
#include "loop.h"
#include "output.h"
#include "restart.h"
#include "server.h"
#include "start.h"
#include "verdict.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRONT_DIED SIGRTMIN

enum { EXIT_TIMEOUT = 124 };
enum { DESCRIPTORS_PER_RANK = 3, SPARE_RANKS = 16 };

// In seconds: between a request to stop and SIGKILL; for what the ranks left running, such as a
// `tee`, to end by itself; and for a slow reader, when the user wants the job gone.
static const double GRACE = 1, STRAGGLER_DELAY = 0.5, READER_DELAY = 0.5;

// The longest that the picture of a job may put off its timeout.
static const double PICTURE_DELAY = 10;

enum source { SIGNALS, SERVER, OUTPUT, CHECKPOINTS, SOURCE_COUNT };

static struct {
    struct pollfd sources[SOURCE_COUNT];
    double timeout, timeout_at;
    pid_t inspector; // while it runs
    int ending_signals;
    bool timed_out;
    bool children_left;
    bool output_done;
    bool interrupted; // by a signal, the timeout or the loss of the output
    bool ranks_told;  // they have had the signal that interrupted us
    bool abandoned;   // the front process is dead
} keeper;

static void reap(void)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == keeper.inspector) {
            keeper.inspector = 0;
            if (status != 0) // it has said why
                verdict_fail(EXIT_FAILURE, "%s", "");
        }
        struct rank *rank = rank_with_pid(pid);
        if (rank) {
            server_drain(rank);
            rank_ended(rank, status);
            cards_review(rank);
        }
    }
    keeper.children_left = pid == 0;
}

static void take_signal(void)
{
    struct signalfd_siginfo info;
    if (read(keeper.sources[SIGNALS].fd, &info, sizeof info) != sizeof info)
        return;
    int signal = (int)info.ssi_signo;
    if (signal == SIGCHLD) {
        reap();
    } else if (signal == checkpoint_signal) {
        checkpoints_signalled();
    } else if (signal == FRONT_DIED) {
        keeper.interrupted = keeper.abandoned = true;
    } else {
        if (info.ssi_int != SIGNAL_FROM_TERMINAL)
            ranks_signal(signal);
        if (signal_ends_job(signal)) {
            verdict_interrupted(signal);
            keeper.ending_signals++;
            keeper.interrupted = keeper.ranks_told = true;
        }
    }
}

static void check_output(void)
{
    int error;
    keeper.output_done = output_check(&error);
    if (error == EPIPE) // as for any command before `| head`, this needs no words
        verdict_fail(128 + SIGPIPE, "%s", "");
    else if (error)
        verdict_fail(EXIT_FAILURE, "cannot write the job's output: %s", strerror(error));
    keeper.interrupted |= error != 0;
}

// Handles what happens next, waiting no longer than the deadline. Returns false once that is past.
static bool handle_events(double deadline)
{
    if (poll(keeper.sources, SOURCE_COUNT, milliseconds_until(deadline)) > 0) {
        if (keeper.sources[SERVER].revents)
            loop_poll();
        if (keeper.sources[SIGNALS].revents)
            take_signal();
        if (keeper.sources[OUTPUT].revents)
            check_output();
        if (keeper.sources[CHECKPOINTS].revents)
            checkpoints_poll();
    }
    return now() < deadline;
}

static void check_timeout(void)
{
    if (now() < keeper.timeout_at)
        return;
    verdict_fail(EXIT_TIMEOUT, "the job reached its --timeout of %g s", keeper.timeout);
    keeper.interrupted = keeper.timed_out = true;
}

// Any signal that would end a job ends it too.
static void inspect(const char *command, double deadline)
{
    const int signals_before = keeper.ending_signals;
    keeper.inspector = inspector_start(command);
    while (keeper.inspector && !keeper.abandoned && keeper.ending_signals == signals_before &&
           handle_events(deadline))
        ;
    if (keeper.inspector)
        kill(keeper.inspector, SIGKILL);
}

static bool can_write_errors(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0;
}

static void watch_ranks(void)
{
    while (ranks_running() > 0 && !keeper.interrupted && now() < jobs_stop_time())
        if (!handle_events(earlier(keeper.timeout_at, jobs_stop_time())))
            check_timeout();
    jobs_settle();
    // A checkpoint that is being written may be the one that is needed.
    while (checkpoints_busy() && !keeper.interrupted)
        if (!handle_events(keeper.timeout_at))
            check_timeout();
    if (keeper.timed_out && inspector_has_job() && can_write_errors())
        inspect("explain", now() + PICTURE_DELAY);
}

static void wait_for_children(double seconds)
{
    double deadline = now() + seconds;
    while (keeper.children_left && !keeper.abandoned && handle_events(deadline))
        ;
}

static void end_all_processes(void)
{
    reap();
    if (!verdict->failed)
        wait_for_children(STRAGGLER_DELAY);
    if (keeper.children_left && !keeper.ranks_told && descendants_signal(SIGTERM) == 0)
        ranks_signal(SIGTERM);
    wait_for_children(GRACE);
    ranks_signal(SIGKILL);
    descendants_destroy();
}

static void finish_output(void)
{
    output_finish(verdict->failed);
    while (!keeper.output_done && !keeper.interrupted)
        if (!handle_events(keeper.timeout_at))
            check_timeout();
    double deadline = now() + READER_DELAY;
    while (!keeper.output_done && handle_events(deadline))
        ;
}

// Arranges to outlive the front process, however that dies, and to hear of it.
static void take_office(pid_t front, sigset_t *handled)
{
    sigaddset(handled, FRONT_DIED);
    sigset_t blocked = *handled;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigaddset(&blocked, SIGTTOU); // we write to the terminal from outside its foreground group
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    prctl(PR_SET_NAME, "lucid-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, FRONT_DIED);
    if (getppid() != front)
        _exit(EXIT_FAILURE);
    if (getpgrp() >
        0) // else the group lies outside our pid namespace, and ranks could not rejoin it
        setpgid(0, 0);
}

// Once we have threads, each growth of the kernel's descriptor table would stall us for
// milliseconds. Asking for a high number now makes it grow in one quick step.
static void make_room_for_descriptors(long ranks)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    rlim_t wanted = (rlim_t)(ranks + SPARE_RANKS) * DESCRIPTORS_PER_RANK;
    close(fcntl(STDIN_FILENO, F_DUPFD, (int)MIN(wanted, limit.rlim_max - 1)));
}

void keeper_run(const struct options *options, pid_t front, sigset_t handled)
{
    take_office(front, &handled);
    make_room_for_descriptors(programs_ranks(&options->programs));
    int signals = signalfd(-1, &handled, SFD_CLOEXEC);
    if (signals < 0)
        err(EXIT_FAILURE, "cannot watch for signals");
    uint64_t name = local_random_name();
    keeper.sources[SIGNALS] = (struct pollfd){.fd = signals, .events = POLLIN};
    keeper.sources[SERVER] = (struct pollfd){.fd = loop_start(), .events = POLLIN};
    server_start(name);
    keeper.sources[OUTPUT] = (struct pollfd){.fd = output_start(), .events = POLLIN};
    keeper.sources[CHECKPOINTS] =
        (struct pollfd){.fd = checkpoints_start(options), .events = POLLIN};
    keeper.timeout = options->timeout;
    keeper.timeout_at = options->timeout > 0 ? now() + options->timeout : NEVER;

    struct start_failure failure;
    if (options->adopt)
        server_adopt(job_create(&options->programs));
    else if (options->checkpoints.restart ? !restart_jobs(name, &failure)
                                          : !start_job(&options->programs, name, &failure))
        verdict_fail(failure.status, "%s", failure.line);
    watch_ranks();
    end_all_processes();
    finish_output();
    if (inspector_has_records() && !keeper.abandoned)
        inspect("finish", NEVER);
}
