// The keeper: the parent of a node's ranks. The root's sees the job through from start to end, and
// the agents' follow it.
#include "keeper.h"

#include "agent.h"
#include "checkpoints.h"
#include "clock.h"
#include "common/local_socket.h"
#include "copier.h"
#include "descendants.h"
#include "fates.h"
#include "image/journal/input.h"
#include "image/journal/recorder.h"
#include "inspector.h"
#include "nodes.h"
#include "orders.h"
#include "output.h"
#include "placement.h"
#include "post.h"
#include "restart.h"
#include "server.h"
#include "starters.h"
#include "survey.h"
#include "verdict.h"
#include "worker.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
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

enum source { SIGNALS, SERVER, OUTPUT, SOURCE_COUNT };

static struct {
    struct pollfd sources[SOURCE_COUNT];
    double timeout, timeout_at;
    pid_t inspector; // while it runs
    int ending_signals;
    bool timed_out;
    bool children_left;
    bool output_done;
    bool interrupted;    // by a signal, the timeout or the loss of the output
    bool ranks_told;     // they have had the signal that interrupted us
    bool abandoned;      // the front process is dead, or an agent has lost the root
    bool is_closing;     // the root has told this agent to end its processes
    int64_t input_taken; // by other nodes
    bool has_records;    // another node has a report or a trace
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
            worker_drain();
            server_drain(rank);
            rank_report(rank, RANK_ENDED, status);
        }
        copier_reaped(pid, status);
        starter_reaped(pid, status);
        survey_reaped(pid, status);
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
        if (is_root()) // with no terminal, ranks would ignore a SIGTSTP
            post(EVERY_AGENT, signalling, signal == SIGTSTP ? SIGSTOP : signal);
        if (signal_ends_job(signal)) {
            verdict_interrupted(signal);
            keeper.ending_signals++;
            keeper.interrupted = keeper.ranks_told = true;
        }
    }
}

void hear_signalling(const struct signalling *message, struct delivery delivery)
{
    ranks_signal(message->signal);
}

void hear_closing(const struct closing *message, struct delivery delivery)
{
    keeper.is_closing = true;
    keeper.ranks_told |= message->ranks_told;
    if (message->has_failed)
        verdict_fail(EXIT_FAILURE, "%s", "");
}

void hear_closed(const struct closed *message, struct delivery delivery)
{
    if (is_root())
        nodes[delivery.from].has_closed = true;
    keeper.has_records |= message->has_records;
    keeper.input_taken += message->input_taken;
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
    const int wait = post_has_own() ? 0 : milliseconds_until(deadline);
    if (poll(keeper.sources, SOURCE_COUNT, wait) > 0) {
        if (keeper.sources[SERVER].revents)
            loop_poll();
        if (keeper.sources[SIGNALS].revents)
            take_signal();
        if (keeper.sources[OUTPUT].revents)
            check_output();
    }
    post_deliver_own();
    if (!is_root() && !agent_link())
        keeper.interrupted = keeper.abandoned = true;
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

static bool is_spread_and_begun(void)
{
    return !server_is_alone() && job_find(0)->joined > 0;
}

static void watch_ranks(void)
{
    while (ranks_running() > 0 && !keeper.interrupted && now() < jobs_stop_time())
        if (!handle_events(earlier(keeper.timeout_at, jobs_stop_time())))
            check_timeout();
    recorder_note_ending(keeper.interrupted);
    jobs_settle();
    post(EVERY_AGENT, last_call, 0);

    // A checkpoint that is being written may be the one that is needed.
    while (checkpoints_busy() && !keeper.interrupted)
        if (!handle_events(keeper.timeout_at))
            check_timeout();
    if (keeper.timed_out && (inspector_progress() != JOB_NOT_STARTED || is_spread_and_begun()) &&
        can_write_errors())
        inspect("explain", now() + PICTURE_DELAY);
}

static bool has_processes(void)
{
    return keeper.children_left && (!starters_are_running() || descendants_signal(0) > 0);
}

static void wait_while(bool (*condition)(void), double seconds)
{
    double deadline = now() + seconds;
    while (condition() && !keeper.abandoned && handle_events(deadline))
        ;
}

static void end_all_processes(void)
{
    recorder_note_ending(keeper.interrupted || keeper.ranks_told);
    copier_stop();
    reap();
    if (!verdict->failed)
        wait_while(has_processes, STRAGGLER_DELAY);
    if (has_processes() && !keeper.ranks_told && descendants_signal(SIGTERM) == 0)
        ranks_signal(SIGTERM);
    wait_while(has_processes, GRACE);
    ranks_signal(SIGKILL);
    descendants_destroy();
}

// A host that is lost meanwhile is soon given up, and another signal gives it up at once.
static void close_all_nodes(void)
{
    nodes_stop_awaiting();
    post(EVERY_AGENT, closing, verdict->failed, keeper.ranks_told);
    end_all_processes();
    const int signals_before = keeper.ending_signals;
    while (nodes_are_open() && !keeper.abandoned && keeper.ending_signals == signals_before)
        handle_events(NEVER);
}

// They end by themselves, once the root has hung up on their agents.
static void end_starters(void)
{
    const double deadline = now() + GRACE;
    for (reap(); starters_are_running() && handle_events(deadline);)
        ;
    if (starters_are_running())
        descendants_destroy_all();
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
    // Ranks could not rejoin a group that lies outside our pid namespace.
    if (getpgrp() > 0)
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

static void open_sources(const struct options *options, const sigset_t *handled)
{
    int signals = signalfd(-1, handled, SFD_CLOEXEC);
    if (signals < 0)
        err(EXIT_FAILURE, "cannot watch for signals");
    keeper.sources[SIGNALS] = (struct pollfd){.fd = signals, .events = POLLIN};
    keeper.sources[SERVER] = (struct pollfd){.fd = loop_start(), .events = POLLIN};
    server_start();
    keeper.sources[OUTPUT] = (struct pollfd){.fd = output_start(), .events = POLLIN};
    checkpoints_start(options);
}

static void run_as_root(const struct options *options)
{
    self.universe =
        (struct universe){local_random_name(), .key = {local_random_name(), local_random_name()}};
    nodes_create(options);
    placement_start(options);
    if (options->adopt)
        server_adopt();
    else if (options->checkpoints.restart)
        restart_jobs(options);
    else
        order_first_job(options);
    watch_ranks();
    close_all_nodes();
    checkpoint_record->input_goes_on = copier_count() >= 0 && copier_count() == keeper.input_taken;
    if (!options->adopt)
        recorder_stop(!nodes_are_many() || !nodes_are_open());
    finish_output();
    if ((keeper.has_records || inspector_progress() == JOB_RECORDED) && !keeper.abandoned)
        inspect("finish", NEVER);
    nodes_dismiss();
}

static int64_t input_taken(void)
{
    int left = 0;
    if (copier_count() > 0)
        ioctl(STDIN_FILENO, FIONREAD, &left);
    return copier_count() - left;
}

// It stays to the last, since a report needs its node's memory.
static void run_as_agent(void)
{
    agent_start();
    survey_read_clock();
    while (!keeper.is_closing && !keeper.interrupted)
        handle_events(NEVER);
    end_all_processes();
    input_stop(); // all that it has taken is in its logs
    if (!keeper.abandoned)
        post(ROOT, closed, inspector_progress() == JOB_RECORDED, input_taken());
    finish_output();
    shutdown(STDOUT_FILENO, SHUT_WR);
    shutdown(STDERR_FILENO, SHUT_WR);
    while (!keeper.abandoned)
        handle_events(NEVER);
    recorder_stop(keeper.is_closing);
}

// A program that has started us itself goes on once we have ended. If it is under the recorder's
// filter it could then change no file, so the front process ends without us.
static void outlive_adopted(pid_t front)
{
    if (recorder_is_in_use()) {
        const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            dup2(null, fd);
        verdict->keeper_stays = true;
        kill(front, SIGCHLD);
        recorder_await_idle();
    }
    recorder_stop(true);
}

void keeper_run(const struct options *options, pid_t front, sigset_t handled)
{
    take_office(front, &handled);
    make_room_for_descriptors(programs_ranks(&options->programs));
    open_sources(options, &handled);
    keeper.timeout = options->timeout;
    keeper.timeout_at = options->timeout > 0 ? now() + options->timeout : NEVER;
    if (is_root())
        run_as_root(options);
    else
        run_as_agent();
    end_starters();
    if (options->adopt)
        outlive_adopted(front);
}
