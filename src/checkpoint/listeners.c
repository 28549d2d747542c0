// Tells the program's callbacks, and tools, about each checkpoint. A thread of its own does that,
// since the program's may be anywhere. It is started only once somebody listens.
#include "checkpoint/listeners.h"

#include "base/fatal.h"
#include "base/list.h"
#include "base/lock.h"
#include "boot/helper.h"
#include "checkpoint/checkpoint_api.h"
#include "common/anchor.h"
#include "common/clock.h"
#include "core/network.h"
#include "mpit/events.h"
#include "object/error.h"
#include "os/futex.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct listener {
    struct list link;
    MPIX_Checkpoint_function *function;
    void *state;
};

static struct lock lock = LOCK_INIT(checkpoint);
// Each listener moves from one list to the other as it is told, and so hears each phase once.
static struct list idle = LIST_EMPTY(idle), prepared = LIST_EMPTY(prepared);
static _Atomic uint64_t notifications;
static pthread_t notifier;
static _Thread_local bool is_notifier __attribute__((tls_model("initial-exec")));

// The last to register is the first to prepare, and the last to go on.
static bool take_next(int phase, struct listener *next)
{
    const bool prepares = phase == MPIX_CHECKPOINT_PREPARE;
    struct list *from = prepares ? &idle : &prepared;
    lock_acquire_always(&lock);
    const bool found = !list_is_empty(from);
    if (found) {
        struct list *link = from->previous;
        list_remove(link);
        list_append(prepares ? &prepared : &idle, link);
        *next = *container_of(link, struct listener, link);
    }
    lock_release_always(&lock);
    return found;
}

static void notify(int phase)
{
    int64_t told = 0;
    for (struct listener next; take_next(phase, &next); told++) {
        next.function(phase, next.state);
        add_relaxed(&notifications, 1);
    }
    // As if within a call, so that a tool's callback is not told that it may call all of MPI.
    struct call call = {.name = "MPIX_Checkpoint"};
    thread_self()->call = &call;
    event_raise(checkpoint_notified, NULL, phase, told);
    thread_self()->call = NULL;
}

// The launcher asks for one step at a time, unless it gives up and asks for all that remain.
static bool is_called_off(void)
{
    return anchor.asked / STEPS != anchor.answered / STEPS;
}

static void *notify_for_ever(void *unused)
{
    is_notifier = true;
    for (uint32_t restarts = 0;; anchor.answered++) {
        while (anchor.asked == anchor.answered)
            futex_wait(&anchor.asked, anchor.answered,
                       anchor.answered % STEPS ? SECOND : FUTEX_FOREVER);
        if (anchor.answered % STEPS == STEP_PREPARE) {
            restarts = anchor.restarts;
            notify(MPIX_CHECKPOINT_PREPARE);
        } else if (anchor.answered % STEPS == STEP_DRAIN_NETWORK) {
            if (!is_called_off())
                network_drain_for_checkpoint(is_called_off);
        } else if (anchor.answered % STEPS == STEP_CLOSE_NETWORK) {
            if (!is_called_off())
                network_close_for_checkpoint();
        } else {
            network_resume_after_checkpoint();
            notify(restarts == anchor.restarts ? MPIX_CHECKPOINT_CONTINUE
                                               : MPIX_CHECKPOINT_RESTART);
        }
    }
    return NULL;
}

static void start_notifier(void)
{
    STARTING_PASSIVE_THREADS(); // until it has callbacks, which may send
    if (!helper_start(&notifier, notify_for_ever, NULL))
        fatal(1, "cannot start a thread for checkpoint callbacks: %s", strerror(errno));
    pthread_detach(notifier);
    anchor.listening = true;
}

static void start_listening(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_notifier);
}

static void listen_for_tool(enum event_type type)
{
    if (type == EVENT_checkpoint_notified)
        start_listening();
}

static before_main void watch_for_listeners(void)
{
    network_call_before_start(start_listening);
    events_call_on_registration(listen_for_tool);
}

bool listeners_are_behind(void)
{
    return anchor.answered < anchor.asked / STEPS * STEPS;
}

bool listeners_are_running_here(void)
{
    return is_notifier;
}

int lu_x_checkpoint_register(MPIX_Checkpoint_function *callback, void *state)
{
    struct listener *listener = allocate_or_die(sizeof *listener);
    *listener = (struct listener){.function = callback, .state = state};
    start_listening();
    pthread_setname_np(notifier, "lucid-callbacks");
    lock_acquire_always(&lock);
    list_append(&idle, &listener->link);
    lock_release_always(&lock);
    return MPI_SUCCESS;
}

static bool remove_from(struct list *list, MPIX_Checkpoint_function *function, const void *state)
{
    list_for_each (link, list) {
        struct listener *listener = container_of(link, struct listener, link);
        if (listener->function == function && listener->state == state) {
            list_remove(link);
            free(listener);
            return true;
        }
    }
    return false;
}

int lu_x_checkpoint_deregister(MPIX_Checkpoint_function *callback, void *state)
{
    lock_acquire_always(&lock);
    const bool found =
        remove_from(&idle, callback, state) || remove_from(&prepared, callback, state);
    lock_release_always(&lock);
    return found
               ? MPI_SUCCESS
               : error_set(MPI_ERR_ARG, "that callback is not registered with the state %p", state);
}

uint64_t probe_checkpoint_notifications(void *object, int element)
{
    return load_relaxed(&notifications);
}
