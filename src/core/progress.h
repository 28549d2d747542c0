// Making things happen: polling, background tasks, and the one function that waits.
#pragma once

#include "core/comm.h"

// Starts the transport and the core; later calls can only turn on `concurrent`. Needs boot_start.
void core_start(bool concurrent);
// Waits until this process owes nothing to any other: buffered and abandoned sends have left.
int core_flush(void);

// This job and those attached to it have more ranks than it has processors. It is only a hint, so
// its ordering does not matter.
extern _Atomic bool machine_is_crowded in_this_library;
// Call it when jobs have come or gone.
void core_notice_crowding(void);
// Gives up our rings in the memory of jobs that have ended, so that it can be unmapped.
void links_let_go_of_ended_jobs(void);

// Does what can be done now, chiefly on the communicator's channel; on all, if it is NULL.
// For calls that test: when nothing moves on a crowded machine, it lets others run.
// Returns false if this thread has certainly completed nothing.
bool progress_poll(const struct comm *comm);

// What observers can know of a wait.
enum wait_kind {
    // With a `comm`, only its members can end the wait, and so it can be part of a deadlock. Give
    // none if a helper thread, a socket or a timer can.
    WAIT_OTHER,
    WAIT_REQUEST,     // the argument is a request
    WAIT_ANY_REQUEST, // the argument is a request_list
    WAIT_PROBE,
    WAIT_SENDS, // for this process's own sends
};

// What a thread waits for.
struct wait {
    // Called often, with no lock held, and never again once it has said yes.
    bool (*is_over)(void *argument);
    void *argument;
    const struct comm *comm; // whose channel is polled most; may be NULL
    int peer, tag;           // MPI_ANY_SOURCE and MPI_ANY_TAG where there is no one answer
    enum wait_kind kind;
    int64_t since; // wait_until sets it, once spinning has not been enough
};

// Makes progress until the wait is over: it spins, then yields, then sleeps. So whoever ends a wait
// other than by a message or request_complete must call shm_wake on the waiting process.
// Returns MPI_ERR_PROC_ABORTED if the wait has a `comm`, and its `peer` there has been lost (any
// member, for MPI_ANY_SOURCE). A wait for a request never fails: the request completes with that error.
int wait_until(struct wait *wait);

// Returns MPI_ERR_PROC_ABORTED if that rank of the communicator has been lost, or with
// MPI_ANY_SOURCE any rank. With no communicator, any process counts.
int error_if_lost(const struct comm *comm, int rank);

// Work that goes on whenever any thread makes progress, such as a nonblocking collective.
enum task_result { TASK_IDLE, TASK_MOVED, TASK_DONE };

struct task {
    struct list link;
    // Runs with no lock held, in one thread at a time. It may start sends and receives and run the
    // program's code, but must not wait. Before TASK_DONE it may free the task, or start it anew.
    enum task_result (*advance)(struct task *task);
};

// Every poll then advances the task until it is done. So one that waits for a send or a receive
// should return TASK_DONE, after starting itself anew with task_start_after.
void task_start(const struct comm *comm, struct task *task);
// Starts the task once that send or receive is complete. Until then it costs polls nothing.
// Only one task may wait for a request, and the request must not be freed meanwhile.
struct request;
void task_start_after(struct request *request, struct task *task);
