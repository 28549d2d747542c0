// This process's link to its launcher, if it has one.
#include "boot/boot.h"

#include "boot/cpus.h"
#include "boot/local.h"
#include "boot/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct boot_info boot;

static int lifeline = -1;
static volatile sig_atomic_t abort_status;

static const char *explain(const char *problem, const char *remedy)
{
    static char sentence[320];
    snprintf(sentence, sizeof sentence, "%s (%s); %s", problem, strerror(errno), remedy);
    return sentence;
}

static void tell_launcher(enum boot_request_kind kind, int value)
{
    struct boot_request request = {.version = BOOT_VERSION, .kind = kind, .value = value};
    if (lifeline >= 0)
        local_send(lifeline, &request, sizeof request, -1);
}

static const char *start_alone(void)
{
    int segment = memfd_create("lucid", MFD_CLOEXEC);
    if (segment < 0)
        return explain("cannot create shared memory",
                       "check `ulimit -n` and that memfd is allowed");
    boot = (struct boot_info){
        .job_id = local_random_name(), .size = 1, .cpus = cpus_usable(), .segment_fd = segment};
    return NULL;
}

// A forked child is not the rank, and must not hide the rank's death.
static void drop_lifeline(void)
{
    close(lifeline);
    lifeline = -1;
}

static void hold_lifeline(int socket, pid_t launcher)
{
    lifeline = socket;
    pthread_atfork(NULL, NULL, drop_lifeline);
    // The launcher never speaks here, so the only possible event is its death: let that be ours.
    fcntl(lifeline, F_SETOWN, getpid());
    fcntl(lifeline, F_SETSIG, SIGKILL);
    fcntl(lifeline, F_SETFL, O_ASYNC);
    // Yama lets the launcher's descendants, the other ranks, copy from and to our memory.
    prctl(PR_SET_PTRACER, (unsigned long)launcher, 0UL, 0UL, 0UL);
}

// Returns false, with errno set, if there is no answer.
static bool greet(int connection, const struct boot_request *hello, struct boot_welcome *welcome,
                  int *segment)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return false;
    bool sent = local_send(connection, hello, sizeof *hello, ends[1]);
    close(ends[1]);
    bool answered = sent && local_receive(connection, welcome, sizeof *welcome, segment);
    if (answered && welcome->answer == BOOT_ACCEPTED)
        hold_lifeline(ends[0], local_peer_pid(connection));
    else
        close(ends[0]);
    return answered;
}

// On the launcher's pipe stdio would hold lines back, and lose them if the job is ended.
static void flush_output_by_line(void)
{
    struct stat output;
    bool unbuffered = __fbufsize(stdout) == 1;
    if (!unbuffered && fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode)) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        fflush(stdout);
    }
}

static const char *start_with_ticket(const char *ticket)
{
    static const char remedy[] = "unset " BOOT_TICKET_VARIABLE " to run as a job of one";
    struct boot_request hello = {.version = BOOT_VERSION, .kind = BOOT_HELLO};
    uint64_t launcher;
    errno = EINVAL;
    // NOLINTNEXTLINE(cert-err34-c): the launcher checks the numbers
    if (sscanf(ticket, BOOT_TICKET_FORMAT, &launcher, &hello.job, &hello.rank) != 3)
        return explain(BOOT_TICKET_VARIABLE " was not set by mpiexec", remedy);
    int connection = local_connect(launcher);
    if (connection < 0)
        return explain("cannot reach the mpiexec that started this process", remedy);

    struct boot_welcome welcome;
    int segment;
    errno = EPROTO;
    bool answered = greet(connection, &hello, &welcome, &segment);
    close(connection);
    if (!answered || welcome.answer == BOOT_REFUSED)
        return explain("mpiexec did not accept this process",
                       "use the mpiexec that was installed with this library");
    if (welcome.answer == BOOT_TAKEN)
        return start_alone();
    boot = (struct boot_info){.job_id = welcome.job_id,
                              .rank = hello.rank,
                              .size = welcome.size,
                              .appnum = welcome.appnum,
                              .cpus = welcome.cpus,
                              .segment_fd = segment};
    flush_output_by_line();
    return NULL;
}

const char *boot_start(void)
{
    if (boot.size > 0)
        return NULL;
    const char *ticket = getenv(BOOT_TICKET_VARIABLE);
    return ticket && *ticket ? start_with_ticket(ticket) : start_alone();
}

void boot_set_active(bool active)
{
    tell_launcher(BOOT_ACTIVE, active);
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
    tell_launcher(BOOT_ABORT, code);
    fflush(NULL);
    _exit(abort_status);
}
