// MPIX_Checkpoint, and the listeners (callbacks and MPI_T tools) that hear of each checkpoint. A
// helper thread tells them, since the program's threads may be anywhere, and also closes and
// reopens the network. It starts with the first listener, or with the network.
#include "base/fatal.h"
#include "base/list.h"
#include "base/lock.h"
#include "boot/boot.h"
#include "boot/threads.h"
#include "checkpoint/checkpoint_api.h"
#include "coll/coll.h"
#include "common/anchor.h"
#include "common/clock.h"
#include "core/network.h"
#include "core/progress.h"
#include "mpit/events.h"
#include "object/error.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    WITH_LOCK_ALWAYS(&lock);
    const bool found = !list_is_empty(from);
    if (found) {
        struct list *link = from->previous;
        list_remove(link);
        list_append(prepares ? &prepared : &idle, link);
        *next = *container_of(link, struct listener, link);
    }
    return found;
}

static void notify(int phase)
{
    int64_t told = 0;
    for (struct listener next; take_next(phase, &next); told++) {
        next.function(phase, next.state);
        add_relaxed(&notifications, 1);
    }
    // Pretend to be in an MPI call, so that a tool's callback is not told that all of MPI is safe.
    struct call call = {.name = "MPIX_Checkpoint"};
    thread_self()->call = &call;
    event_raise(checkpoint_notified, NULL, phase, told);
    thread_self()->call = NULL;
}

// The launcher asks for one STEP_ (anchor.h) at a time, or for all that remain if it gives up.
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
    STARTING_PASSIVE_THREADS(); // only until a callback is registered, since that may send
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

int lu_x_checkpoint_register(MPIX_Checkpoint_function *callback, void *state)
{
    struct listener *listener = allocate_or_die(sizeof *listener);
    *listener = (struct listener){.function = callback, .state = state};
    start_listening();
    pthread_setname_np(notifier, "lucid-callbacks"); // the new name makes it no longer passive
    WITH_LOCK_ALWAYS(&lock);
    list_append(&idle, &listener->link);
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

struct outcome {
    struct checkpoint_answer answer;
    bool restarted;
};

// The launcher writes `word` without a futex wake-up, so the sleep is short.
static void poll_and_sleep(const struct comm *comm, _Atomic uint32_t *word)
{
    progress_poll(comm);
    WITHOUT_CALL_LOCK();
    futex_wait(word, *word, MILLISECOND);
}

// On failure, returns false with the problem in `answer`. `restarts` gets the restart count.
static bool send_request(const char *path, struct checkpoint_answer *answer, uint32_t *restarts)
{
    WITH_PIN();
    *restarts = anchor.restarts;
    if (path)
        mkdir(path, 0700);
    const int directory = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (path && directory < 0) {
        snprintf(answer->problem, sizeof answer->problem, "cannot open the directory '%.300s': %s",
                 path, strerror(errno));
        return false;
    }
    const char *problem = boot_ask_checkpoint(directory, answer);
    if (path)
        close(directory);
    if (problem)
        snprintf(answer->problem, sizeof answer->problem, "%s", problem);
    return !problem;
}

static void save_job(const struct comm *comm, const char *directory, struct outcome *outcome)
{
    uint32_t restarts;
    if (!send_request(directory, &outcome->answer, &restarts))
        return;
    while (!outcome->answer.done && anchor.restarts == restarts)
        poll_and_sleep(comm, &outcome->answer.done);
    outcome->restarted = !outcome->answer.done;
}

int lu_x_checkpoint(struct comm *comm, const char *directory, int *restarted)
{
    if (is_notifier)
        return error_set(MPI_ERR_OTHER, "a checkpoint callback cannot ask for a checkpoint");
    struct outcome outcome = {.restarted = false};
    TRY(coll_barrier(comm));
    if (comm->rank == 0)
        save_job(comm, directory, &outcome);
    TRY(coll_bcast(comm, &outcome, sizeof outcome, 0));
    // Wait until the listeners have heard that the checkpoint is over.
    while (anchor.answered < anchor.asked / STEPS * STEPS)
        poll_and_sleep(comm, &anchor.answered);
    if (*outcome.answer.problem)
        return error_set(MPI_ERR_OTHER, "%s", outcome.answer.problem);
    *restarted = outcome.restarted;
    return MPI_SUCCESS;
}
