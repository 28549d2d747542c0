// Threads of the library's own, for work with sockets. They take no lock and no signal.
#pragma once

#include <pthread.h>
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
