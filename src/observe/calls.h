// What the entry points tell this layer, while a report, a trace or --check is being recorded.
#pragma once

#include "base/thread.h"

struct request;

extern _Atomic bool recording_has_begun in_this_library;

extern bool is_checking in_this_library; // set once, before that

// The acquire pairs with dossier_open.
#define calls_are_observed() unlikely(flag_is_set(&recording_has_begun))

// Whether they will be, once MPI has started. The settings are frozen.
bool recording_is_wanted(void);

// Data that a call gives or takes: one block, or one for each rank if there are `counts`.
struct facts_of_data {
    int64_t count;
    struct datatype *type; // NULL if the call has none, or this rank need give none
    const int64_t *counts;
    struct datatype *const *types;
};

enum call_role {
    ROLE_OTHER,
    ROLE_MESSAGE,
    ROLE_ACCESS, // of a window or a file
    ROLE_COLLECTIVE,
};

// The arguments of a call, once they are checked. gen/facts.py fills in those that it has.
struct facts {
    struct comm *comm;
    struct facts_of_data send, receive;
    bool has_varied_blocks; // it is one of the v and w forms
    bool has_root, makes_request;
    int root;
    const struct op *op;
};

// A bit of a thread's work_after_call, beside the `true` that says that there is other work.
enum { WORK_OBSERVE = 2 };

// Returns the thread.
struct thread *observe_enter(struct thread *thread, const char *name, const void *caller)
    __attribute__((returns_nonnull));
// Returns whether the facts are wanted too. Only --check needs to know of a message's call.
bool observe_role_slowly(enum call_role role);
#define observe_role(role) (((role) != ROLE_MESSAGE || is_checking) && observe_role_slowly(role))
void observe_facts(const struct facts *facts);
// The call has made these, or NULL. Each returns what the program is to get.
struct request *observe_new_request(struct request *request);
struct comm *observe_new_comm(struct comm *comm);
// Returns MPI_SUCCESS.
int observe_leave(struct thread *thread);
