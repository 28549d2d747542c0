// MPI_Win_shared_query, and a window's name and predefined attributes.
#include "rma/win.h"
#include "rma/window_api.h"

#include <string.h>

static int first_rank_with_memory(const struct win *win)
{
    // Between hosts the other ranks' sizes are not known, and their memory is reported as empty.
    for (int rank = 0; !win->spans_hosts && rank < win->comm->size; rank++)
        if (win->targets[rank].size)
            return rank;
    return 0;
}

int lu_win_shared_query(struct win *win, int rank, int64_t *size, int64_t *disp_unit, void *baseptr)
{
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_set(MPI_ERR_RMA_FLAVOR, "the window is dynamic, and has no memory to share");
    if (rank == MPI_PROC_NULL)
        rank = first_rank_with_memory(win);
    // If the window spans hosts, only our own target is sure to be filled in.
    const struct target *target = &win->targets[win->spans_hosts ? win->comm->rank : rank];
    const bool is_addressable =
        rank == win->comm->rank || (win_is_allocated(win) && win_is_addressable(win, rank));
    const void *base = is_addressable ? (void *)target->base : NULL;
    memcpy(baseptr, &base, sizeof base);
    *size = is_addressable ? target->size : 0;
    *disp_unit = target->disp_unit;
    return MPI_SUCCESS;
}

int lu_win_get_name(struct win *win, char *name, int *length)
{
    return object_name_get(win ? win->name : "MPI_WIN_NULL", name, length);
}

int lu_win_get_attr(struct win *win, int keyval, void *value, int *flag)
{
    const void *predefined_value;
    switch (keyval) {
    case MPI_WIN_BASE:
        predefined_value = win->base;
        break;
    case MPI_WIN_SIZE:
        predefined_value = &win->size;
        break;
    case MPI_WIN_DISP_UNIT:
        predefined_value = &win->disp_unit;
        break;
    case MPI_WIN_CREATE_FLAVOR:
        predefined_value = &win->flavor;
        break;
    case MPI_WIN_MODEL:
        predefined_value = &win->model;
        break;
    default:
        return attribute_get(win, &win->attributes, keyval, value, flag);
    }
    memcpy(value, &predefined_value, sizeof predefined_value);
    *flag = true;
    return MPI_SUCCESS;
}
