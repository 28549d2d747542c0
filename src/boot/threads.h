// The library's internal threads. They block all signals. Those that serve sockets take no lock.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

// Like pthread_create. Returns false, with errno set, on failure.
bool helper_start(pthread_t *thread, void *(*work)(void *), void *argument);

// A thread that answers each connection to a local socket, whatever the program is doing.
struct responder {
    void (*respond)(int caller, void *argument);
    void *argument;
    bool running;
    int listener;
    pthread_t thread;
};

// Set `respond` and `argument` first. Returns false, with errno set, on failure.
bool responder_start(struct responder *responder, uint64_t name);
// Does nothing unless the responder is running.
void responder_stop(struct responder *responder);

// Marks as passive the threads that are started before the end of the block, by other libraries
// too. A passive thread blocks all signals and never sends an MPI message of its own accord, so the
// deadlock detector knows that it cannot end a deadlock.
#define STARTING_PASSIVE_THREADS()                                                                 \
    const struct thread_identity identity_ __attribute__((cleanup(passive_scope_leave), unused)) = \
        passive_scope_enter()

struct thread_identity {
    sigset_t signals;
    char name[16];
};

struct thread_identity passive_scope_enter(void);
void passive_scope_leave(const struct thread_identity *before);
bool thread_is_passive(pid_t thread);
