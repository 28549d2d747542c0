// Starts the library's internal threads.
#include "boot/threads.h"

#include "common/local_socket.h"
#include "common/text_file.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { RETRY_MICROSECONDS = 10000 };

bool helper_start(pthread_t *thread, void *(*work)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return !error;
}

#define PASSIVE_THREAD_NAME "lucid-progress"

static _Atomic int threads_in_scope; // the program's threads that bear that name temporarily

// A new thread inherits its creator's signal mask and name, so the creator takes those for a while.
struct thread_identity passive_scope_enter(void)
{
    struct thread_identity before;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before.signals);
    atomic_fetch_add(&threads_in_scope, 1);
    prctl(PR_GET_NAME, before.name);
    prctl(PR_SET_NAME, PASSIVE_THREAD_NAME);
    return before;
}

void passive_scope_leave(const struct thread_identity *before)
{
    prctl(PR_SET_NAME, before->name);
    atomic_fetch_sub(&threads_in_scope, 1);
    pthread_sigmask(SIG_SETMASK, &before->signals, NULL);
}

bool thread_is_passive(pid_t thread)
{
    char name[32];
    if (atomic_load(&threads_in_scope))
        return false;
    text_file_read(name, sizeof name, "/proc/self/task/%d/comm", thread);
    return strcmp(name, PASSIVE_THREAD_NAME "\n") == 0 && !atomic_load(&threads_in_scope);
}

static void *respond_to_all(void *argument)
{
    struct responder *responder = argument;
    for (;;) {
        const int caller = local_await_caller(responder->listener);
        if (caller >= 0) {
            responder->respond(caller, responder->argument);
            close(caller);
        } else if (errno == ESHUTDOWN) {
            return NULL;
        } else {
            usleep(RETRY_MICROSECONDS); // the process is short of descriptors or memory
        }
    }
}

bool responder_start(struct responder *responder, uint64_t name)
{
    responder->listener = local_listen(name);
    if (responder->listener < 0)
        return false;
    responder->running = helper_start(&responder->thread, respond_to_all, responder);
    if (!responder->running)
        close(responder->listener);
    return responder->running;
}

void responder_stop(struct responder *responder)
{
    if (!responder->running)
        return;
    local_stop_listening(responder->listener);
    pthread_join(responder->thread, NULL);
    close(responder->listener);
    responder->running = false;
}
