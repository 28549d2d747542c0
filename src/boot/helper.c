// Threads of the library's own, for work with sockets.
#include "boot/helper.h"

#include "boot/local.h"

#include <errno.h>
#include <signal.h>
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
