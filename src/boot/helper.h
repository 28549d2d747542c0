// Threads of the library's own. They take no signal, and those that work with sockets take no lock.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

// These return false, with errno set, on failure.

bool helper_start(pthread_t *thread, void *(*work)(void *), void *argument);

// Answers each caller of a local socket, whatever the program is doing meanwhile.
struct responder {
    void (*respond)(int caller, void *argument);
    void *argument;
    bool running;
    int listener;
    pthread_t thread;
};

// The first two fields are set.
bool responder_start(struct responder *responder, uint64_t name);
// Does nothing unless it is running.
void responder_stop(struct responder *responder);

// Threads that are started before the end of the block, by other libraries too, get no signals and
// are bystanders: they never start a message of their own, and so cannot end a deadlock.
#define STARTING_BYSTANDERS()                                                             \
    const struct disguise disguise_ __attribute__((cleanup(helper_undisguise), unused)) = \
        helper_disguise()

struct disguise {
    sigset_t signals;
    char name[16];
};

struct disguise helper_disguise(void);
void helper_undisguise(const struct disguise *before);
bool helper_is_bystander(pid_t thread);
