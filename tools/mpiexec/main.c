// mpiexec's front process, the one that the user sees and signals.
//
// Its child, the keeper, does the work. They are two so that each can clear up after the other:
// when either is killed, the survivor ends every process of the job.
#include "agent.h"
#include "checkpoints.h"
#include "clock.h"
#include "descendants.h"
#include "keeper.h"
#include "nodes.h"
#include "restart.h"
#include "start.h"
#include "starters.h"
#include "verdict.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// Otherwise a pipe or socket of ours would take the number of a closed one.
static void open_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            err(EXIT_FAILURE, "cannot open /dev/null");
}

static sigset_t block_signals(const struct options *options)
{
    static const int always[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof always / sizeof *always; i++)
        sigaddset(&set, always[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // as under nohup
        sigaddset(&set, SIGHUP);
    if (checkpoint_signal) { // the ranks inherit this, for a scheduler may signal them too
        sigaddset(&set, checkpoint_signal);
        signal(checkpoint_signal, SIG_IGN);
    }
    if (options->hosts.names.count > 1 || options->checkpoints.restart) {
        sigaddset(&set, SIGTSTP); // the terminal does not reach ranks on other nodes
        sigaddset(&set, SIGCONT);
    }
    signal(SIGCHLD, SIG_DFL); // if it is ignored, exit statuses are lost
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static bool was_typed(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL &&
           (info->si_signo == SIGINT || info->si_signo == SIGQUIT || info->si_signo == SIGTSTP);
}

// Does what SIGTSTP would have done.
static void suspend(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    raise(SIGCONT); // in case it was ignored; two are heard as one
}

// Relays signals until the keeper ends, and returns its wait status.
// `interruption` gets the first signal that ends the job.
static int attend(pid_t keeper, const sigset_t *handled, siginfo_t *interruption)
{
    for (;;) {
        siginfo_t info;
        int status;
        int signal = sigwaitinfo(handled, &info);
        if (signal == SIGCHLD && waitpid(keeper, &status, WNOHANG) == keeper)
            return status;
        if (signal == SIGCHLD && verdict->keeper_stays)
            return 0;
        if (signal == SIGCHLD || signal < 0)
            continue;
        if (signal_ends_job(signal) && !interruption->si_signo)
            *interruption = info;
        sigqueue(keeper, signal,
                 (union sigval){.sival_int = was_typed(&info) ? SIGNAL_FROM_TERMINAL : 0});
        if (signal == SIGTSTP)
            suspend();
    }
}

static void clear_up_after_keeper(int status)
{
    descendants_destroy();
    if (WIFSIGNALED(status))
        verdict_fail(128 + WTERMSIG(status), "the job's keeper was killed by signal %d (%s)",
                     WTERMSIG(status), strsignal(WTERMSIG(status)));
    else // it has said why
        verdict_fail(WEXITSTATUS(status), "%s", "");
}

static void run_keeper(const struct options *options, sigset_t handled, siginfo_t *interruption)
{
    pid_t front = getpid(), keeper = fork();
    if (keeper < 0)
        err(EXIT_FAILURE, "cannot start a process");
    if (keeper == 0) {
        keeper_run(options, front, handled);
        _exit(EXIT_SUCCESS);
    }
    int status = attend(keeper, &handled, interruption);
    if (status != 0)
        clear_up_after_keeper(status);
}

int main(int argc, char **argv)
{
    static struct options options;
    open_standard_streams();
    if (argc >= 2 && strcmp(argv[1], AGENT_OPTION) == 0) {
        if (argc > 2)
            starter_take_input(argv + 2);
        agent_report_for_duty(&options);
    } else {
        options_parse(&options, argc, argv);
    }
    checkpoints_configure(&options);
    start_remember(&options);
    verdict_create();
    sigset_t handled = block_signals(&options);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    siginfo_t interruption = {0};
    double start;
    do {
        start = now();
        run_keeper(&options, handled, &interruption);
    } while (!interruption.si_signo && restart_after_failure(&options, now() - start));
    if (interruption.si_signo) { // a rank may have died of it before the keeper heard
        verdict->failed = false;
        verdict_interrupted(interruption.si_signo);
    }

    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    if (!is_root()) // the root speaks for it
        return EXIT_SUCCESS;
    if (*verdict->line)
        warnx("%s", verdict->line);
    // A shell stops its loop or script at Ctrl-C only if the command dies of the signal.
    if (interruption.si_signo == SIGINT && was_typed(&interruption))
        raise(SIGINT);
    return verdict->status;
}
