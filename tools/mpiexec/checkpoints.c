// The keeper's part in checkpoints.
#include "checkpoints.h"

#include "base/clock.h"
#include "boot/local.h"
#include "checkpoint/anchor.h"
#include "checkpoint/files.h"
#include "checkpoint/save.h"
#include "fates.h"
#include "keeper.h"
#include "nodes.h"
#include "restart.h"
#include "roster.h"
#include "verdict.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

// A descriptor is -1 where there is none.
struct task {
    void (*restore)(void); // or else it is a save
    bool stops;
    int directory;
    int client;      // `lucid checkpoint`
    int memory;      // of a rank in MPIX_Checkpoint,
    uint64_t answer; // and where it waits
    STAILQ_ENTRY(task) link;
};

struct checkpoint_record *checkpoint_record;
int checkpoint_signal;

static const struct options *options;
static STAILQ_HEAD(, task) tasks = STAILQ_HEAD_INITIALIZER(tasks); // the first is under way
static int epoll, timer = -1;
static int line = -1; // between keeper and worker

void checkpoints_configure(struct options *given)
{
    struct checkpoint_options *own = &given->checkpoints;
    checkpoint_record = allocate_shared(sizeof *checkpoint_record);
    checkpoint_record->lineage = local_random_name();
    if (own->restart)
        restart_configure(given);
    else if (own->restart_from)
        errx(2, "--from belongs to `lucid restart`");
    if (!own->directory && (own->policy.period || own->policy.signal))
        errx(2, "say where to save the job, with --checkpoint-dir DIR");
    if (own->directory && !own->restart)
        close(directory_create(own->directory).fd);
    own->policy.tags_output = given->tag_output;
    checkpoint_signal = own->policy.signal;
}

static void record_failure(const char *problem)
{
    snprintf(checkpoint_record->words, sizeof checkpoint_record->words, "%s", problem);
    if (STAILQ_FIRST(&tasks)->restore) // before the blank processes die with us, and get the blame
        verdict_fail(EXIT_FAILURE, "cannot restart: %s", problem);
}

static void record_holding(bool now)
{
    checkpoint_record->holds_job = now;
}

static void record_stop(uint64_t number)
{
    verdict_fail(EXIT_CHECKPOINTED, "stopped at checkpoint %lu; `lucid restart %s` runs the job on",
                 number,
                 read_link(proc_path(getpid(), "fd/%d", STAILQ_FIRST(&tasks)->directory),
                           (char[PATH_MAX]){""}));
}

static struct roster *ask_keeper(void)
{
    return roster_ask(line);
}

static void save(struct task *task)
{
    const struct checkpoint_options *own = &options->checkpoints;
    if (nodes_are_many() || !is_root())
        give_up("a job on several hosts cannot be saved");
    if (task->directory < 0 && !own->directory)
        give_up("the job has no checkpoint directory; name one, or use mpiexec --checkpoint-dir");
    if (task->directory < 0)
        task->directory = directory_create(own->directory).fd;
    char path[PATH_MAX], usual[PATH_MAX];
    read_link(proc_path(getpid(), "fd/%d", task->directory), path);
    const bool is_elsewhere =
        own->directory && realpath(own->directory, usual) && strcmp(usual, path);
    const struct save_order order = {.directory = {task->directory, path},
                                     .lineage = checkpoint_record->lineage,
                                     .is_first = !checkpoint_record->number,
                                     .policy = own->policy,
                                     .policy_directory = is_elsewhere ? usual : NULL,
                                     .binding = binding_rule_name(options->bind_to),
                                     .roster = ask_keeper,
                                     .holding = record_holding,
                                     .stopping = task->stops ? record_stop : NULL};
    checkpoint_record->number =
        checkpoint_save(&order, checkpoint_record->words, sizeof checkpoint_record->words);
    memcpy(checkpoint_record->directory, path, sizeof path);
}

// The keeper's other descriptors must close when it closes them.
static void keep_descriptors(const struct task *task)
{
    int *numbers = list_numbers("/proc/self/fd");
    for (const int *fd = numbers; *fd >= 0; fd++)
        if (*fd > STDERR_FILENO && *fd != line && *fd != task->directory && *fd != task->client)
            close(*fd);
    free(numbers);
}

static _Noreturn void work(struct task *task)
{
    prctl(PR_SET_NAME, task->restore ? "lucid-restorer" : "lucid-saver");
    keep_descriptors(task);
    failure_handler = record_failure;
    report_to(task->client);
    if (task->restore)
        task->restore();
    else
        save(task);
    checkpoint_record->has_ended_well = true;
    _exit(EXIT_SUCCESS);
}

static void watch(int fd)
{
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}))
        err(EXIT_FAILURE, "cannot watch over checkpoints");
}

// The time runs from the end of the last save, so that the job always gets on.
static void set_timer(void)
{
    const int64_t period = STAILQ_EMPTY(&tasks) ? options->checkpoints.policy.period : 0;
    if (timer >= 0)
        timerfd_settime(timer, 0,
                        &(struct itimerspec){.it_value = {period / SECOND, period % SECOND}}, NULL);
}

static void answer(const struct task *task, bool saved, const char *words)
{
    if (task->client >= 0) {
        struct report report = {saved ? REPORT_DONE : REPORT_FAILED, ""};
        snprintf(report.text, sizeof report.text, "%s", words);
        local_send(task->client, &report, sizeof report, -1);
    } else if (task->memory >= 0) {
        struct checkpoint_answer answer = {.done = true};
        const size_t done = offsetof(struct checkpoint_answer, done);
        snprintf(answer.problem, sizeof answer.problem, "%.399s", saved ? "" : words);
        write_at(task->memory, answer.problem, sizeof answer.problem, task->answer);
        write_at(task->memory, &answer.done, sizeof answer.done, task->answer + done);
    }
    if (!saved && !task->restore && task->memory < 0 && !verdict->failed && !roster_is_ending())
        warnx("no checkpoint was saved, and the job goes on: %s", words);
}

static void finish_task(void)
{
    struct task *task = STAILQ_FIRST(&tasks);
    struct checkpoint_record *record = checkpoint_record;
    if (!record->has_ended_well && (task->restore || record->holds_job)) {
        if (task->restore)
            verdict_fail(EXIT_FAILURE, "cannot restart: %s", record->words);
        ranks_signal(SIGKILL); // they are in no state to go on
    }
    answer(task, record->has_ended_well, record->words);
    STAILQ_REMOVE_HEAD(&tasks, link);
    close(task->directory);
    close(task->client);
    close(task->memory);
    free(task);
}

// False if it cannot be started.
static bool start_worker(struct task *task)
{
    struct checkpoint_record *record = checkpoint_record;
    record->holds_job = record->has_ended_well = false;
    snprintf(record->words, sizeof record->words, "the process that did the work was killed");
    int ends[2] = {-1, -1};
    const pid_t worker = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
    line = ends[worker == 0];
    if (worker == 0)
        work(task);
    if (worker < 0) {
        snprintf(record->words, sizeof record->words, "cannot start a process: %s",
                 strerror(errno));
        close(line);
        line = -1;
    } else {
        watch(line);
    }
    close(ends[1]);
    return worker > 0;
}

static void go_on(void)
{
    while (line < 0 && !STAILQ_EMPTY(&tasks) && !start_worker(STAILQ_FIRST(&tasks)))
        finish_task();
    set_timer();
}

static struct task *add_task(void)
{
    struct task *task = allocate(1, sizeof *task);
    task->directory = task->client = task->memory = -1;
    STAILQ_INSERT_TAIL(&tasks, task, link);
    return task;
}

int checkpoints_start(const struct options *given)
{
    options = given;
    epoll = epoll_create1(EPOLL_CLOEXEC);
    if (options->checkpoints.policy.period)
        watch(timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    set_timer();
    return epoll;
}

void checkpoints_poll(void)
{
    struct epoll_event event;
    if (epoll_wait(epoll, &event, 1, 0) != 1)
        return;
    if (event.data.fd == timer) {
        if (!roster_is_ending())
            add_task();
    } else if (!roster_answer(line)) {
        epoll_ctl(epoll, EPOLL_CTL_DEL, line, NULL);
        close(line);
        line = -1;
        finish_task();
    }
    go_on();
}

bool checkpoints_busy(void)
{
    return !STAILQ_EMPTY(&tasks);
}

void checkpoints_request(int socket, const struct boot_request *request, int directory)
{
    struct task *task = add_task();
    task->directory = directory;
    if (request->kind == BOOT_CHECKPOINT) {
        task->client = socket;
        task->stops = request->value;
    } else {
        task->memory = open(proc_path(local_peer_pid(socket), "mem"), O_RDWR | O_CLOEXEC);
        task->answer = request->value;
        if (task->memory < 0) // it would wait for ever
            err(EXIT_FAILURE, "MPIX_Checkpoint needs ptrace, but a rank's memory cannot be opened");
        close(socket);
    }
    go_on();
}

void checkpoints_signalled(void)
{
    add_task()->stops =
        checkpoint_signal == SIGTERM || checkpoint_signal == SIGINT || checkpoint_signal == SIGHUP;
    go_on();
}

void checkpoints_restore(void (*restore)(void))
{
    add_task()->restore = restore;
    go_on();
}

void hear_last_call(const struct last_call *message, struct delivery delivery)
{
}
