// Zeroed windows of any flavor, which the tests can use alike.
#pragma once

#include "hosts.h"

static const int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_CREATE,
                              MPI_WIN_FLAVOR_DYNAMIC};
enum { FLAVORS = 4 };

struct window {
    MPI_Win win;
    int flavor;
    void *memory;
    MPI_Aint *starts; // of each rank's memory, as a displacement in bytes
};

// Ranks on several hosts get an allocated window in place of a shared one.
static inline struct window window_open(int flavor, MPI_Aint bytes)
{
    if (flavor == MPI_WIN_FLAVOR_SHARED && world_is_spread())
        flavor = MPI_WIN_FLAVOR_ALLOCATE;
    struct window window = {.flavor = flavor};
    MPI_Aint start = 0;
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.memory, &window.win);
    } else if (flavor == MPI_WIN_FLAVOR_SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.memory,
                                &window.win);
    } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
        if (getenv("TEST_ALLOC_MEM"))
            MPI_Alloc_mem(bytes, MPI_INFO_NULL, &window.memory);
        else
            window.memory = allocate(bytes);
        MPI_Win_create(window.memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
    } else {
        window.memory = allocate(bytes);
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
        MPI_Win_attach(window.win, window.memory, bytes);
        MPI_Get_address(window.memory, &start);
    }
    memset(window.memory, 0, bytes);
    window.starts = allocate(size_of(MPI_COMM_WORLD) * sizeof start);
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, MPI_COMM_WORLD);
    return window;
}

static inline void window_close(struct window *window)
{
    MPI_Win_free(&window->win);
    CHECK(window->win == MPI_WIN_NULL);
    if (window->flavor == MPI_WIN_FLAVOR_CREATE && getenv("TEST_ALLOC_MEM"))
        MPI_Free_mem(window->memory);
    else if (window->flavor == MPI_WIN_FLAVOR_CREATE || window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        free(window->memory);
    free(window->starts);
}

// One element, by an atomic access that is complete on return. The target must be locked.
static inline int64_t fetch_and_op(const struct window *window, int target, int index, MPI_Op op,
                                   int64_t operand)
{
    int64_t old;
    MPI_Fetch_and_op(&operand, &old, MPI_INT64_T, target,
                     window->starts[target] + index * (MPI_Aint)sizeof old, op, window->win);
    MPI_Win_flush(target, window->win);
    return old;
}
