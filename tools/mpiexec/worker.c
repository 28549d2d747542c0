// The process that saves or restores one node's ranks, and its keeper's dealings with it.
#include "worker.h"

#include "common/local_socket.h"
#include "image/company.h"
#include "image/files.h"
#include "image/journal/recorder.h"
#include "image/save.h"
#include "job.h"
#include "nodes.h"
#include "post.h"
#include "restart.h"
#include "roster.h"
#include "server.h"
#include "verdict.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct checkpoint_record *checkpoint_record;

static const struct options *options;
static struct work_order order;
static char directory[PATH_MAX];
static struct watch line = {.fd = -1}; // between keeper and worker
static bool is_meeting, is_too_late;
static struct report dismissal; // why the others have given up, once they have

void worker_configure(const struct options *given)
{
    options = given;
    checkpoint_record = allocate_shared(sizeof *checkpoint_record);
    checkpoint_record->lineage = local_random_name();
}

static bool is_dying(pid_t pid)
{
    char *status = read_text(proc_path(pid, "status"));
    const bool is =
        !find_line(status, "VmSize:") || number_after(status, "ShdPnd:", 16) >> (SIGKILL - 1) & 1;
    free(status);
    return is;
}

// The root must know why a restore has failed before the blank processes die with us.
static void record_failure(const char *problem)
{
    snprintf(checkpoint_record->words, sizeof checkpoint_record->words, "%s", problem);
    if (!order.restores)
        return;
    struct report report = {.kind = REPORT_REFUSAL};
    snprintf(report.text, sizeof report.text, "%s", problem);
    for_each_job (job)
        for_each_rank (rank, job)
            if (rank->pid > 0 && report.kind == REPORT_REFUSAL && is_dying(rank->pid)) {
                report.kind = REPORT_DEATH;
                snprintf(report.text, sizeof report.text, "%s was killed",
                         rank_name(job->number, rank->number));
            }
    local_send(line.fd, &report, sizeof report, -1);
}

static int ask_for_recorder(void)
{
    int error = EPIPE;
    if (local_send(line.fd, &(struct report){.kind = REPORT_RECORDER}, sizeof(struct report), -1))
        local_receive(line.fd, &error, sizeof error, NULL);
    return error;
}

static void record_holding(bool now)
{
    checkpoint_record->holds_job = now;
}

static void record_commit(uint64_t number)
{
    checkpoint_record->number = number;
    memcpy(checkpoint_record->directory, directory, sizeof directory);
    if (order.stops)
        verdict_fail(EXIT_CHECKPOINTED,
                     "stopped at checkpoint %lu; `lucid restart %s` runs the job on", number,
                     directory);
}

static struct roster *ask_for_roster(void)
{
    return roster_ask(line.fd, REPORT_ROSTER);
}

static struct census *ask_for_census(void)
{
    return roster_ask(line.fd, REPORT_CENSUS);
}

// The root makes it before the others look.
static int open_directory(void)
{
    int fd = is_root() ? directory_create(directory).fd : -1;
    company_wait();
    if (!is_root() && (fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        give_up("cannot open '%s': %s; checkpoints need a directory that all hosts share",
                directory, strerror(errno));
    read_link(proc_path(getpid(), "fd/%d", fd), directory);
    return fd;
}

static void save(void)
{
    const struct checkpoint_options *own = &options->checkpoints;
    const int fd = open_directory();
    char usual[PATH_MAX];
    const bool is_elsewhere =
        own->directory && realpath(own->directory, usual) && strcmp(usual, directory);
    const struct save_order save = {.directory = {fd, directory},
                                    .lineage = order.lineage,
                                    .is_first = !order.number,
                                    .stops = order.stops,
                                    .follows = !is_root(),
                                    .has_journal = order.has_journal,
                                    .parts = order.parts,
                                    .part = order.part,
                                    .policy = own->policy,
                                    .policy_directory = is_elsewhere ? usual : NULL,
                                    .binding = binding_rule_name(options->bind_to),
                                    .roster = ask_for_roster,
                                    .census = ask_for_census,
                                    .start_recorder = ask_for_recorder,
                                    .holding = record_holding,
                                    .committed = record_commit};
    checkpoint_save(&save, checkpoint_record->words, sizeof checkpoint_record->words);
}

static _Noreturn void work(void)
{
    prctl(PR_SET_NAME, order.restores ? "lucid-restorer" : "lucid-saver");
    // The keeper's other descriptors must close when it closes them.
    line.fd = dup2(line.fd, STDERR_FILENO + 1);
    closefrom(line.fd + 1);
    failure_handler = record_failure;
    report_to(line.fd);
    if (order.has_company)
        company_join(line.fd);
    if (order.restores)
        restore_node(directory, &order, ask_for_recorder);
    else
        save();
    checkpoint_record->has_ended_well = true;
    _exit(EXIT_SUCCESS);
}

static void report_end(void)
{
    const struct checkpoint_record *record = checkpoint_record;
    if (!record->has_ended_well && (order.restores || record->holds_job))
        ranks_signal(SIGKILL); // they are in no state to go on
    post_text(ROOT, work_report, record->words,
              .kind = record->has_ended_well ? REPORT_DONE : REPORT_FAILED);
}

static void end_meeting(const struct report *answer)
{
    if (is_meeting)
        local_send(line.fd, answer, sizeof *answer, -1);
    is_meeting = false;
}

static void hear_worker(void *unused)
{
    struct report report;
    if (!local_receive(line.fd, &report, sizeof report, NULL)) {
        loop_watch(&line, 0);
        close(line.fd);
        line.fd = -1;
        is_meeting = false;
        report_end();
    } else if (report.kind == REPORT_ROSTER || report.kind == REPORT_CENSUS) {
        roster_answer(line.fd, report.kind, is_too_late || *dismissal.text);
    } else if (report.kind == REPORT_RECORDER) {
        const int error = recorder_start(
            (struct recorder_place){order.lineage, order.part, order.has_company, server_name()});
        local_send(line.fd, &error, sizeof error, -1);
    } else {
        is_meeting = report.kind == REPORT_MEETING;
        post_text(ROOT, work_report, report.text, report.kind, report.tally);
        if (*dismissal.text)
            end_meeting(&dismissal);
    }
}

void worker_drain(void)
{
    while (line.events && local_ready(line.fd))
        hear_worker(NULL);
}

void hear_work_answer(const struct work_answer *answer, struct delivery delivery)
{
    struct report report = {answer->goes_on ? REPORT_MEETING : REPORT_FAILED,
                            .tally = answer->tally};
    snprintf(report.text, sizeof report.text, "%s", delivery.tail);
    if (!answer->goes_on)
        dismissal = report;
    end_meeting(&report);
}

void hear_last_call(const struct last_call *message, struct delivery delivery)
{
    is_too_late = true;
}

void hear_work_order(const struct work_order *given, struct delivery delivery)
{
    struct checkpoint_record *record = checkpoint_record;
    order = *given;
    snprintf(directory, sizeof directory, "%s", delivery.tail);
    *dismissal.text = '\0';
    record->holds_job = record->has_ended_well = false;
    snprintf(record->words, sizeof record->words, "the process that did the work was killed");
    int ends[2] = {-1, -1};
    const pid_t worker = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
    line = (struct watch){.fd = ends[worker == 0], .ready = hear_worker};
    if (worker == 0)
        work();
    if (worker < 0) {
        snprintf(record->words, sizeof record->words, "cannot start a process: %s",
                 strerror(errno));
        close(line.fd);
        report_end();
    } else {
        loop_watch(&line, EPOLLIN);
    }
    close(ends[1]);
}
