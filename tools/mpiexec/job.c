// The launcher's jobs and their ranks, and what each rank's end means for the rest.
#include "job.h"

#include "boot/local.h"
#include "boot/protocol.h"
#include "clock.h"
#include "verdict.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// In seconds, how long the other ranks run on after a failure. Often all fail together while only
// one prints the reason; before MPI_Init they may be far apart.
static const double LAST_WORDS = 0.05, LAST_WORDS_BEFORE_INIT = 0.5;

// How long a wrapper script has to pass on the status of the program that died under it.
static const double WRAPPER_DELAY = 0.5;

static struct job **jobs;
static int job_count, running;
static double stop_time = NEVER;
static struct rank *vanished; // died inside MPI, and its wrapper has not yet ended

struct job *job_create(const struct programs *programs)
{
    struct job *job = allocate(1, sizeof *job);
    job->spawner = -1;
    job->size = (int)programs_ranks(programs);
    job->ranks = allocate((size_t)job->size, sizeof *job->ranks);
    for (int appnum = 0, number = 0; appnum < programs->count; appnum++)
        for (int i = 0; i < programs->items[appnum].ranks; i++, number++)
            job->ranks[number] = (struct rank){.job = job, .number = number, .appnum = appnum};
    jobs = checked(reallocarray(jobs, (size_t)job_count + 1, sizeof(struct job *)));
    job->number = job_count;
    jobs[job_count++] = job;
    return job;
}

void job_cancel(struct job *job)
{
    job->cancelled = true;
    for (struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (rank->client)
            kill(rank->program_pid, SIGKILL);
        if (rank->pid > 0) {
            kill(rank->pid, SIGKILL);
            rank->pid = 0;
            running--;
        }
    }
    if (job->round_count > 0)
        close(job->rounds[0].segment);
}

void spawner_answer(int spawner, const char *problem)
{
    struct boot_spawned answer = {""};
    snprintf(answer.problem, sizeof answer.problem, "%s", problem ? problem : "");
    local_send(spawner, &answer, sizeof answer, -1);
    close(spawner);
}

void job_answer_spawner(struct job *job, const char *problem)
{
    if (job->spawner >= 0)
        spawner_answer(job->spawner, problem);
    job->spawner = -1;
}

struct rank *rank_find(int job, int number)
{
    bool exists = job >= 0 && job < job_count && number >= 0 && number < jobs[job]->size;
    return exists ? &jobs[job]->ranks[number] : NULL;
}

struct rank *rank_with_pid(pid_t pid)
{
    for (int j = job_count - 1; j >= 0; j--) // the newest jobs are the likeliest to be alive
        for (int i = 0; i < jobs[j]->size; i++)
            if (jobs[j]->ranks[i].pid == pid)
                return &jobs[j]->ranks[i];
    return NULL;
}

struct job *job_with_id(uint64_t job_id, int *round)
{
    for (int j = 0; j < job_count; j++)
        for (*round = 0; *round < jobs[j]->round_count; ++*round)
            if (jobs[j]->rounds[*round].job_id == job_id)
                return jobs[j];
    return NULL;
}

int ranks_running(void)
{
    return running;
}

void ranks_signal(int signal)
{
    for (int j = 0; j < job_count; j++)
        for (struct rank *rank = jobs[j]->ranks; rank < jobs[j]->ranks + jobs[j]->size; rank++) {
            pid_t target = rank->client ? rank->program_pid : rank->pid;
            if (target > 0)
                kill(target, signal);
        }
}

static void stop_within(double seconds)
{
    stop_time = earlier(stop_time, now() + seconds);
}

static void blame(const struct rank *rank, int status, const char *what)
{
    if (vanished && vanished != rank) // that one failed first
        return;
    if (rank->job->number == 0)
        verdict_fail(status, "rank %d %s", rank->number, what);
    else
        verdict_fail(status, "rank %d of spawned job %d %s", rank->number, rank->job->number, what);
}

static void blame_exit(const struct rank *rank, const char *circumstance)
{
    char what[128];
    snprintf(what, sizeof what, "exited with status %d%s", rank->exit_status, circumstance);
    blame(rank, rank->exit_status ? rank->exit_status : EXIT_FAILURE, what);
}

// A rank that is inside MPI would wait for ever for one that left without joining it.
static void check_for_absentee(const struct rank *rank)
{
    const struct rank *gone = rank->job->first_gone;
    if (rank->active && gone && gone->rounds < rank->rounds) {
        blame_exit(gone, " without calling MPI_Init, which other ranks did call");
        stop_within(LAST_WORDS);
    }
}

void rank_started(struct rank *rank, pid_t pid)
{
    rank->pid = pid;
    rank->adopted = pid == 0;
    running++;
}

void rank_set_active(struct rank *rank, bool active)
{
    rank->active = active;
    check_for_absentee(rank);
}

void rank_aborted(struct rank *rank, int code)
{
    char what[64];
    snprintf(what, sizeof what, "aborted the job with code %d", code);
    blame(rank, boot_abort_status(code), what);
    stop_within(LAST_WORDS);
}

void rank_disconnected(struct rank *rank)
{
    running -= rank->adopted;
    // For a process that we started ourselves, its exit status is about to tell the story.
    bool status_follows = !rank->adopted && rank->program_pid == rank->pid;
    if (rank->active && !status_follows && !rank->job->cancelled && !vanished) {
        vanished = rank;
        stop_within(rank->adopted ? LAST_WORDS : WRAPPER_DELAY);
    }
}

static void note_departure(struct rank *rank)
{
    struct job *job = rank->job;
    if (job->first_gone && job->first_gone->rounds <= rank->rounds)
        return;
    job->first_gone = rank;
    for (int i = 0; i < job->size; i++)
        check_for_absentee(&job->ranks[i]);
}

// This is an error of the call that spawns, and no reason to end the parents.
static void fail_spawn(const struct rank *rank, int wait_status)
{
    char problem[128];
    bool killed = WIFSIGNALED(wait_status);
    snprintf(problem, sizeof problem, "rank %d %s %d before it called MPI_Init", rank->number,
             killed ? "was killed by signal" : "exited with status",
             killed ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
    job_cancel(rank->job);
    job_answer_spawner(rank->job, problem);
}

void rank_ended(struct rank *rank, int wait_status)
{
    rank->pid = 0;
    running--;
    if (rank->job->spawner >= 0 && rank->rounds == 0) {
        fail_spawn(rank, wait_status);
        return;
    }
    // If this rank never came to meet its parents, a call that hangs up ends their wait.
    if (rank->number == 0 && rank->job->parent_port)
        close(local_connect(rank->job->parent_port));
    if (WIFSIGNALED(wait_status)) {
        int signal = WTERMSIG(wait_status);
        char what[128];
        snprintf(what, sizeof what, "was killed by signal %d (%s)", signal, strsignal(signal));
        verdict->rank_was_killed |= !verdict->failed;
        blame(rank, 128 + signal, what);
        stop_within(LAST_WORDS);
        return;
    }
    rank->exit_status = WEXITSTATUS(wait_status);
    if (rank->active) {
        blame_exit(rank, " without calling MPI_Finalize");
        stop_within(LAST_WORDS);
    } else if (rank->exit_status != 0) {
        blame_exit(rank, "");
        if (rank->rounds == 0) // after MPI_Finalize nobody depends on it
            stop_within(LAST_WORDS_BEFORE_INIT);
    }
    note_departure(rank);
}

double jobs_stop_time(void)
{
    return stop_time;
}

void jobs_settle(void)
{
    if (vanished)
        blame(vanished, EXIT_FAILURE, "ended without calling MPI_Finalize");
}
