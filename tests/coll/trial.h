// What the property tests of collectives share: a random communicator, algorithm and form.
#pragma once

#include "watch.h"

enum { MOST_RANKS = 80 };
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

struct trial {
    uint64_t random; // the same on all ranks
    MPI_Comm comm;
    bool inter, in_place;
    int rank, size, peers;
    int side; // which group of an intercommunicator
    enum form form;
    int rounds;
    bool has_root; // the root is in this group
    int root;      // the argument of the call
    int root_rank; // in its own group
};

static inline int pick(struct trial *trial, int bound)
{
    return random_below(&trial->random, bound);
}

// A persistent request runs once more than needed where that is harmless, to show that it can.
static inline void run_request(const struct trial *trial, MPI_Request *request)
{
    if (trial->form == NONBLOCKING)
        MPI_Wait(request, MPI_STATUS_IGNORE);
    if (trial->form != PERSISTENT)
        return;
    for (int round = 0; round < trial->rounds; round++) {
        MPI_Start(request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(request);
}

#define CALL(trial, Name, name, ...)                                                 \
    do {                                                                             \
        MPI_Request request_;                                                        \
        if ((trial)->form == BLOCKING)                                               \
            MPI_##Name(__VA_ARGS__, (trial)->comm);                                  \
        else if ((trial)->form == NONBLOCKING)                                       \
            MPI_I##name(__VA_ARGS__, (trial)->comm, &request_);                      \
        else                                                                         \
            MPI_##Name##_init(__VA_ARGS__, (trial)->comm, MPI_INFO_NULL, &request_); \
        run_request(trial, &request_);                                               \
    } while (0)

static inline void pick_algorithm(struct trial *trial, const char *collective)
{
    char name[64];
    snprintf(name, sizeof name, "lucid_%s_algorithm", collective);
    int index, items, count;
    MPI_T_enum choices;
    MPI_T_cvar_handle handle;
    CHECK_EQUAL(MPI_T_cvar_get_index(name, &index), MPI_SUCCESS);
    MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, &choices, NULL, NULL, NULL, NULL);
    MPI_T_enum_get_info(choices, &items, NULL, NULL);
    const int choice = pick(trial, items);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    CHECK_EQUAL(MPI_T_cvar_write(handle, &choice), MPI_SUCCESS);
    MPI_T_cvar_handle_free(&handle);
}

// Mostly small, and now and then past each size at which an algorithm changes.
static inline int pick_count(struct trial *trial, int largest)
{
    const int kind = pick(trial, 10);
    return pick(trial, kind < 4 ? 4 : kind < 7 ? 30 : kind < 9 ? largest / 16 + 1 : largest);
}

// The world in reverse, or its two uneven parts as an intercommunicator. With TEST_SHUFFLE set the
// even ranks come first, so that those of one host do not follow each other.
static inline MPI_Comm make_comm(bool inter, int *side)
{
    const int rank = rank_in(MPI_COMM_WORLD), cut = (size_of(MPI_COMM_WORLD) + 1) / 3;
    MPI_Comm part, whole;
    *side = inter && rank >= cut;
    const int place = getenv("TEST_SHUFFLE") ? rank % 2 : -rank;
    MPI_Comm_split(MPI_COMM_WORLD, *side, inter ? rank : place, &part);
    if (!inter)
        return part;
    MPI_Intercomm_create(part, 0, MPI_COMM_WORLD, *side ? 0 : cut, 0, &whole);
    MPI_Comm_free(&part);
    return whole;
}

static inline void pick_roles(struct trial *trial)
{
    trial->form = pick(trial, 2) ? BLOCKING : NONBLOCKING + pick(trial, 2);
    trial->in_place = pick(trial, 3) == 0 && !trial->inter;
    trial->rounds = trial->in_place ? 1 : 2;
    trial->has_root = pick(trial, 2) == trial->side || !trial->inter;
    trial->root = trial->root_rank = pick(trial, trial->has_root ? trial->size : trial->peers);
    if (trial->inter && trial->has_root)
        trial->root = trial->rank == trial->root_rank ? MPI_ROOT : MPI_PROC_NULL;
}

static inline bool at_root(const struct trial *trial)
{
    return trial->has_root && trial->rank == trial->root_rank;
}

static inline void run_trials(int count, void (*run)(struct trial *trial))
{
    int provided;
    MPI_Init(NULL, NULL);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    if (getenv("TEST_DOMAINS")) { // Domains of uneven sizes, whose ranks do not follow each other.
        const int rank = rank_in(MPI_COMM_WORLD);
        CHECK_OK(write_setting("cache_domain", MPI_COMM_WORLD, 1 + rank * rank % 7 % 3));
    }
    struct trial trial = {.random = test_seed()};
    count /= 1 + size_of(MPI_COMM_WORLD) / 20;
    for (int inter = 0; inter <= (size_of(MPI_COMM_WORLD) > 1); inter++) {
        trial.inter = inter;
        trial.comm = make_comm(inter, &trial.side);
        trial.rank = rank_in(trial.comm);
        trial.size = trial.peers = size_of(trial.comm);
        if (inter)
            MPI_Comm_remote_size(trial.comm, &trial.peers);
        for (int i = 0; i < (inter ? count / 4 : count); i++) {
            pick_roles(&trial);
            run(&trial);
        }
        MPI_Comm_free(&trial.comm);
    }
    MPI_T_finalize();
    MPI_Finalize();
}
