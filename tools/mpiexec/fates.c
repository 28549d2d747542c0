// The root's judgement of what each rank's end means for the rest.
#include "fates.h"

#include "clock.h"
#include "image/manifest.h"
#include "nodes.h"
#include "post.h"
#include "verdict.h"

#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

// In seconds, how long the other ranks run on after a failure. Often all fail together while only
// one prints the reason; before MPI_Init they may be far apart.
static const double LAST_WORDS = 0.05, LAST_WORDS_BEFORE_INIT = 0.5;

// How long a wrapper script has to pass on the status of the program that died under it.
static const double WRAPPER_DELAY = 0.5;

static int running, parts;
static double stop_time = NEVER;
static struct rank *vanished; // died inside MPI, and its wrapper has not yet ended

static void set_running(struct rank *rank, bool is_running)
{
    const int change = is_running - rank->fate.is_running;
    rank->fate.is_running = is_running;
    running += change;
    nodes[rank->node].ranks_running += change;
    assert(nodes[rank->node].ranks_running >= 0 && running >= nodes[rank->node].ranks_running);
}

void job_begin(struct job *job)
{
    assert(is_root());
    for_each_rank (rank, job) {
        set_running(rank, rank->appnum != HAS_ENDED);
        if (nodes[rank->node].part < 0)
            nodes[rank->node].part = parts++;
    }
}

int ranks_running(void)
{
    return running;
}

int parts_count(void)
{
    return parts;
}

void jobs_stop_within(double seconds)
{
    stop_time = earlier(stop_time, now() + seconds);
}

// The words that name a host, if the job has more than this one. They last until the next call.
static const char *whereabouts(int node)
{
    static char words[LONGEST_HOST + 16];
    snprintf(words, sizeof words, " (on %s)", nodes[node].host);
    return nodes_are_many() ? words : "";
}

static void blame(const struct rank *rank, int status, const char *what)
{
    if (!vanished || vanished == rank) // else that one failed first
        verdict_fail(status, "%s %s%s", rank_name(rank->job->number, rank->number), what,
                     whereabouts(rank->node));
}

static void blame_exit(const struct rank *rank, const char *circumstance)
{
    char what[128];
    const int status = rank->fate.exit_status;
    snprintf(what, sizeof what, "exited with status %d%s", status, circumstance);
    blame(rank, status ? status : EXIT_FAILURE, what);
}

// A rank that is inside MPI would wait for ever for one that left without joining it.
static void check_for_absentee(const struct rank *rank)
{
    const struct rank *gone = rank->job->first_gone;
    if (rank->fate.active && gone && gone->fate.rounds < rank->fate.rounds) {
        blame_exit(gone, " without calling MPI_Init, which other ranks did call");
        jobs_stop_within(LAST_WORDS);
    }
}

static void answer_spawner(struct job *job, const char *problem)
{
    if (job->spawner >= 0)
        post_text(job->spawner_node, spawn_answer, problem, job->spawner);
    job->spawner = -1;
}

// For a spawned job this is an error of the call that spawns, and no reason to end the parents.
static void fail_start(struct job *job, int node, int status, const char *problem)
{
    char *line = format("%s%s", problem, whereabouts(node));
    if (job->spawner < 0) {
        verdict_fail(status, "%s", line);
        jobs_stop_within(0);
    }
    for_each_rank (rank, job)
        set_running(rank, false);
    job->is_recalled = true;
    job_cancel(job);
    post(EVERY_AGENT, job_recall, job->number);
    answer_spawner(job, line);
    free(line);
}

static void judge_abort(const struct rank *rank, int code)
{
    char what[64];
    snprintf(what, sizeof what, "aborted the job with code %d", code);
    blame(rank, boot_abort_status(code), what);
    jobs_stop_within(LAST_WORDS);
}

static void judge_disconnection(struct rank *rank)
{
    rank->fate.is_connected = false;
    if (rank->adopted)
        set_running(rank, false);
    // For a process that we started ourselves, its exit status is about to tell the story.
    const bool status_follows = !rank->adopted && !rank->fate.is_wrapped;
    if (rank->fate.active && !status_follows && !vanished) {
        vanished = rank;
        jobs_stop_within(rank->adopted ? LAST_WORDS : WRAPPER_DELAY);
    }
}

static void note_departure(struct rank *gone)
{
    struct job *job = gone->job;
    if (job->first_gone && job->first_gone->fate.rounds <= gone->fate.rounds)
        return;
    job->first_gone = gone;
    for_each_rank (rank, job)
        check_for_absentee(rank);
}

static void fail_spawn(const struct rank *rank, int wait_status)
{
    char problem[128];
    const bool killed = WIFSIGNALED(wait_status);
    snprintf(problem, sizeof problem, "rank %d %s %d before it called MPI_Init", rank->number,
             killed ? "was killed by signal" : "exited with status",
             killed ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
    fail_start(rank->job, rank->node, EXIT_FAILURE, problem);
}

// Only a wrapper has the status of the program below it, and need not pass that on.
static bool was_killed_under_wrapper(const struct rank *rank)
{
    const struct fate *fate = &rank->fate;
    return fate->is_wrapped && !fate->is_connected && !fate->is_exiting &&
           (fate->active || fate->exit_status > 128);
}

static void blame_signal(const struct rank *rank, int signal, const char *circumstance)
{
    char what[128];
    snprintf(what, sizeof what, "was killed by signal %d (%s)%s", signal, strsignal(signal),
             circumstance);
    verdict->rank_was_killed |= !verdict->failed && (!vanished || vanished == rank);
    blame(rank, 128 + signal, what);
    jobs_stop_within(LAST_WORDS);
}

static void judge_end(struct rank *rank, int wait_status)
{
    set_running(rank, false);
    if (rank->job->spawner >= 0 && rank->fate.rounds == 0) {
        fail_spawn(rank, wait_status);
        return;
    }
    // If this rank never came to meet its parents, a call that hangs up ends their wait.
    if (rank->number == 0 && rank->job->parent_port)
        post(rank->job->spawner_node, knock, rank->job->parent_port);
    if (WIFSIGNALED(wait_status)) {
        blame_signal(rank, WTERMSIG(wait_status), "");
        return;
    }
    const int status = rank->fate.exit_status = WEXITSTATUS(wait_status);
    if (was_killed_under_wrapper(rank) && status > 128 && status - 128 < NSIG) { // as shells say it
        blame_signal(rank, status - 128,
                     rank->fate.active ? " under its wrapper, before MPI_Finalize"
                                       : " under its wrapper");
    } else if (rank->fate.active) {
        verdict->rank_was_killed |=
            !verdict->failed && vanished == rank && was_killed_under_wrapper(rank);
        blame_exit(rank, " without calling MPI_Finalize");
        jobs_stop_within(LAST_WORDS);
    } else if (rank->fate.exit_status != 0) {
        blame_exit(rank, "");
        if (rank->fate.rounds == 0) // after MPI_Finalize nobody depends on it
            jobs_stop_within(LAST_WORDS_BEFORE_INIT);
    }
    note_departure(rank);
}

void hear_rank_news(const struct rank_news *news, struct delivery delivery)
{
    struct rank *rank = is_root() ? rank_find(news->job, news->rank) : NULL;
    if (!rank || rank->job->cancelled)
        return;
    switch (news->event) {
    case RANK_JOINED:
        rank->fate.is_connected = true;
        rank->fate.is_wrapped = news->value;
        rank->fate.is_exiting = false;
        if (rank->fate.rounds++ == 0 && ++rank->job->joined == rank->job->size)
            answer_spawner(rank->job, "");
        break;
    case RANK_ACTIVE:
        rank->fate.active = news->value;
        check_for_absentee(rank);
        break;
    case RANK_ABORTED:
        judge_abort(rank, news->value);
        break;
    case RANK_EXITING:
        rank->fate.is_exiting = true;
        break;
    case RANK_DISCONNECTED:
        judge_disconnection(rank);
        break;
    default:
        judge_end(rank, news->value);
    }
}

void hear_job_failure(const struct job_failure *failure, struct delivery delivery)
{
    struct job *job = is_root() ? job_find(failure->job) : NULL;
    if (job && !job->is_recalled)
        fail_start(job, delivery.from, failure->status, delivery.tail);
}

void hear_failure(const struct failure *failure, struct delivery delivery)
{
    if (is_root())
        verdict_fail(failure->status, "%s%s", delivery.tail, whereabouts(delivery.from));
    jobs_stop_within(LAST_WORDS);
}

double jobs_stop_time(void)
{
    return stop_time;
}

void jobs_settle(void)
{
    if (!vanished)
        return;
    verdict->rank_was_killed |= !verdict->failed && was_killed_under_wrapper(vanished);
    blame(vanished, EXIT_FAILURE, "ended without calling MPI_Finalize");
}
