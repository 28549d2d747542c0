// The info hints of windows. Hints that promise a restricted use of the window, such as no_locks,
// would make no access faster, so they are only stored and reported.
#include "rma/memory.h"

#include "comm/hints.h"
#include "object/scoped.h"
#include "rma/window_api.h"

#include <string.h>

#define NONCONTIGUOUS_KEY "alloc_shared_noncontig"
#define ALIGNMENT_KEY "mpi_minimum_memory_alignment"
#define ORDERING_KEY "accumulate_ordering"
#define OPS_KEY "accumulate_ops"
#define GRANULARITY_KEY "mpi_accumulate_granularity"

static const char *const stored_flags[] = {"no_locks", "same_size", "same_disp_unit"};

// Returns 0 if no alignment is asked for, or if it is not a power of two.
static int64_t wanted_alignment(const struct info *info)
{
    int64_t alignment = 0;
    info_get_number(info, ALIGNMENT_KEY, &alignment);
    return alignment > 0 && !(alignment & (alignment - 1)) ? alignment : 0;
}

void hints_read_placement(const struct info *info, int flavor, struct memory_spec *spec)
{
    bool noncontiguous = false;
    info_get_flag(info, NONCONTIGUOUS_KEY, &noncontiguous);
    spec->contiguous = flavor == MPI_WIN_FLAVOR_SHARED && !noncontiguous;
    spec->alignment = wanted_alignment(info);
}

static bool is_ordering(const char *word)
{
    if (strcmp(word, "none") == 0)
        return true;
    char list[MPI_MAX_INFO_VAL];
    int count = 0;
    memcpy(list, word, strlen(word) + 1);
    for (char *rest, *item = strtok_r(list, ", ", &rest); item;
         item = strtok_r(NULL, ", ", &rest), count++)
        if (strlen(item) != 3 || !strstr("rar,raw,war,waw", item))
            return false;
    return count > 0;
}

int lu_win_set_info(struct win *win, struct info *info)
{
    TRY(info_take_flags(win->hints, info, stored_flags, length_of(stored_flags)));
    char word[MPI_MAX_INFO_VAL];
    if (info_get_word(info, ORDERING_KEY, word) && is_ordering(word))
        TRY(info_set(win->hints, ORDERING_KEY, word));
    if (info_get_word(info, OPS_KEY, word) &&
        (strcmp(word, "same_op") == 0 || strcmp(word, "same_op_no_op") == 0))
        TRY(info_set(win->hints, OPS_KEY, word));
    int64_t granularity;
    if (info_get_number(info, GRANULARITY_KEY, &granularity) && granularity >= 0)
        TRY(info_set_number(win->hints, GRANULARITY_KEY, granularity));
    return memory_kinds_take_assertion(info, win->hints);
}

int hints_create(struct win *win, const struct info *info)
{
    TRY(info_copy(NULL, &win->hints));
    TRY(info_take_flags(win->hints, NULL, stored_flags, length_of(stored_flags)));
    TRY(info_set(win->hints, ORDERING_KEY, "rar,raw,war,waw"));
    TRY(info_set(win->hints, OPS_KEY, "same_op_no_op"));
    TRY(info_set_number(win->hints, GRANULARITY_KEY, 0));
    TRY(memory_kinds_report(win->comm, win->hints));
    if (win_is_allocated(win) && wanted_alignment(info))
        TRY(info_set_number(win->hints, ALIGNMENT_KEY, wanted_alignment(info)));
    return lu_win_set_info(win, (struct info *)info);
}

int lu_win_get_info(struct win *win, struct info **info_used)
{
    scoped_object struct info *info = NULL;
    TRY(info_copy(win->hints, &info));
    if (win->flavor == MPI_WIN_FLAVOR_SHARED)
        TRY(info_set_flag(info, NONCONTIGUOUS_KEY, !win->is_contiguous));
    *info_used = object_retain(info);
    return MPI_SUCCESS;
}
