// The launcher's jobs and their ranks, and what each rank's end means for the rest.
#pragma once

#include "programs.h"

#include <stdint.h>
#include <sys/types.h>

struct rank {
    struct job *job;
    int number;
    int appnum;
    pid_t pid;       // of the process that we started; 0 once it has ended
    int exit_status; // of that process
    // The MPI program, which is that process or runs below it.
    struct client *client; // its lifeline, while it lives
    pid_t program_pid;
    bool active;  // between MPI_Init and MPI_Finalize
    bool adopted; // it started us, so only its lifeline tells of its end
    int rounds;   // how many MPI programs have been this rank
};

// A script may run several MPI programs in turn. The n-th of each rank make one round.
struct round {
    uint64_t job_id;
    int segment; // closed once every rank has it
    int joined;
};

struct job {
    int number; // 0 for the command line's; spawned ones follow
    int size;
    struct rank *ranks;
    struct round *rounds;
    int round_count;
    struct rank *first_gone; // of the ranks that have ended, the one with the fewest rounds
    bool cancelled;
    uint64_t parent_port; // of a spawned job
    int spawner;          // the socket of whoever waits to hear that it has started; else -1
};

struct job *job_create(const struct programs *programs);

// Kills the ranks of a job that could not start whole; their ends count for nothing.
void job_cancel(struct job *job);

// Tells the spawner, if one still waits, that the job has started (NULL) or why not.
void job_answer_spawner(struct job *job, const char *problem);

// Answers a spawn request, and closes its socket.
void spawner_answer(int spawner, const char *problem);

// NULL if there is no such rank.
struct rank *rank_find(int job, int number);
struct rank *rank_with_pid(pid_t pid);

// The job that has a round of this id, or NULL.
struct job *job_with_id(uint64_t job_id, int *round);

int ranks_running(void);

// Signals each MPI program, and each rank that is not one.
void ranks_signal(int signal);

// What happens to a rank. Each of these may fail the job.
void rank_started(struct rank *rank, pid_t pid); // pid 0: it is not our child, but adopted
void rank_set_active(struct rank *rank, bool active);
void rank_aborted(struct rank *rank, int code);
void rank_disconnected(struct rank *rank);
void rank_ended(struct rank *rank, int wait_status);

// When the ranks that remain must be stopped; NEVER while all is well.
double jobs_stop_time(void);

// Gives the verdict on a program that vanished behind its wrapper, if the wrapper has not.
void jobs_settle(void);
