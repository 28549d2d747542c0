// The launcher's jobs and their ranks. The root has them all; an agent, those with a rank on its
// node.
#pragma once

#include "messages.h"
#include "programs.h"

#include <sys/types.h>

struct rank {
    struct job *job;
    int number;
    int appnum; // HAS_ENDED if it is not to be started
    int node;

    // Only its own node knows these.
    pid_t pid; // of the process that we started; 0 once it has ended
    // The MPI program, which is that process or runs below it.
    struct client *client; // its lifeline, while it lives
    pid_t program_pid;
    bool adopted; // it started us, so only its lifeline tells of its end
    int rounds;   // how many MPI programs have been this rank
    struct listing *listing;

    // What the root has heard of it.
    struct fate {
        bool is_running, is_connected, is_wrapped;
        bool active;     // between MPI_Init and MPI_Finalize
        bool is_exiting; // the program has called exit
        int rounds;
        int exit_status;
    } fate;
};

enum { HAS_ENDED = -1 }; // before the checkpoint that is being restarted

// Consecutive ranks of one program on one node.
struct run {
    int32_t ranks, appnum, node;
};

// A script may run several MPI programs in turn. The n-th of each rank make one round.
struct round {
    int segment; // closed once every rank of this node has it
    int joined;
};

struct job {
    int number; // 0 for the command line's; spawned ones follow
    int size;
    uint64_t id;          // of its first round; 0 if it was not ours to give
    uint64_t parent_port; // of a spawned job
    struct rank *ranks;
    bool cancelled;

    // Of this node.
    int own_ranks, own_running;
    int node_count;
    int *nodes;      // those that have ranks of this job, in the order of their first ranks
    int32_t *layout; // as BOOT_LAYOUT gives it
    int cpus;
    uint64_t recorder; // the name of the one whose filter its ranks start under, or 0
    struct round *rounds;
    int round_count;
    int segment; // the last, for tools to look at; or -1

    // Of the root.
    struct rank *first_gone; // of the ranks that have ended, the one with the fewest rounds
    bool is_recalled;        // it could not start whole
    int joined;
    int spawner_node;
    int spawner; // who waits there to hear that it has started; else -1
};

#define for_each_rank(rank, job) \
    for (struct rank *rank = (job)->ranks; rank < (job)->ranks + (job)->size; rank++)

#define for_each_job(job) for (struct job *job = job_after(NULL); job; job = job_after(job))
struct job *job_after(const struct job *job);

int job_next_number(void);
struct job *job_create(int number, const struct run *runs, int run_count);

// Kills this node's ranks of a job that could not start whole; their ends count for nothing.
void job_cancel(struct job *job);

// Keeps a copy of the job's segment, which replaces any earlier one. That of job 0 outlives it.
void job_keep_segment(struct job *job, int segment);

// NULL if there is no such job or rank.
struct job *job_find(int number);
struct rank *rank_find(int job, int number);
struct rank *rank_with_pid(pid_t pid);

uint64_t job_id_of_round(const struct job *job, int round);
// The job that has a round of this id, or NULL.
struct job *job_with_id(uint64_t job_id, int *round);

// Signals each MPI program of this node, and each of its ranks that is not one.
void ranks_signal(int signal);

// Tells the root what has happened to a rank of this node.
void rank_report(struct rank *rank, enum rank_event event, int value);
