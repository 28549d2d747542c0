// How the layer that observes a job hears from those below it. It sets these before main.
#pragma once

#include "core/progress.h"

// A wait is of no interest to the observer until its thread has slept this long.
#define DOZE_AFTER (100 * MILLISECOND)

struct link;
struct request;

// The program's own messages. The channel is locked.
struct message_observer {
    void (*sending_at_once)(const struct comm *comm, const struct link *link, int tag,
                            int64_t bytes);
    void (*send_posted)(struct request *send);
    void (*envelope_sent)(const struct request *send);
    void (*send_completed)(const struct request *send);
    void (*receive_posted)(struct request *receive);
    void (*matched)(const struct request *receive, int process, uint32_t position);
    void (*probed)(int process);
    void (*queued)(int64_t length, int64_t bytes); // a message has joined an unexpected queue
};

// With these, each of the program's sends is an offer.
struct check_observer {
    void (*accepted)(struct request *receive);
    void (*receipt)(struct request *send, const uint64_t *words);
    void (*send_finished)(struct request *send); // the program learns of it; no lock is held
};

struct observer {
    void (*opened)(void); // MPI is in use, and was not
    void (*closed)(void); // and now it is not

    // All ranks are in MPI_Finalize, and at least one of them wants a meeting.
    void (*met)(struct comm *world);
    bool wants_meeting;

    // The thread has polled everything, in vain, and is about to sleep on this ticket once more.
    void (*dozing)(const struct wait *wait, uint32_t ticket);
    // After that, something has happened.
    void (*roused)(void);

    void (*control)(int level); // MPI_Pcontrol
    void (*named)(const struct comm *comm);

    // These are set as MPI starts, if they are wanted. Then the library is measuring().
    const struct message_observer *messages;
    const struct check_observer *checks;
};

extern struct observer observer;

static inline bool is_the_programs(const struct context *context)
{
    return context->id % TRAFFIC_KINDS == TRAFFIC_USER &&
           !(context->comm && context->comm->is_private);
}

static inline bool is_checked(const struct context *context)
{
    return observer.checks && is_the_programs(context);
}
