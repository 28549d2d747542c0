// The calls that examine groups, and make new ones from them.
#include "comm/group.h"
#include "comm/group_api.h"
#include "object/error.h"
#include "object/scoped.h"

int lu_group_free(struct group **group)
{
    object_release(*group);
    *group = NULL;
    return MPI_SUCCESS;
}

int lu_group_translate_ranks(struct group *group1, int n, const int *ranks1, struct group *group2,
                             int *ranks2)
{
    for (int i = 0; i < n; i++)
        ranks2[i] = ranks1[i] == MPI_PROC_NULL
                        ? MPI_PROC_NULL
                        : group_rank_of(group2, group_process(group1, ranks1[i]));
    return MPI_SUCCESS;
}

// The members of group1 that are in group2 (intersection), or that are not (difference).
int lu_group_filter(struct group *group1, struct group *group2, struct group **newgroup, int shared)
{
    scoped int *processes = allocate_array(group1->size, sizeof *processes);
    if (!processes)
        return error_no_memory();
    int size = 0;
    for (int rank = 0; rank < group1->size; rank++) {
        const int process = group_process(group1, rank);
        if ((group_rank_of(group2, process) != MPI_UNDEFINED) == shared)
            processes[size++] = process;
    }
    return group_from_list(processes, size, group1->session, newgroup);
}

int lu_group_union(struct group *group1, struct group *group2, struct group **newgroup)
{
    scoped_object struct group *rest = NULL;
    TRY(lu_group_filter(group2, group1, &rest, false));
    return group_concatenate(group1, rest, (group1->size ? group1 : group2)->session, newgroup);
}

// Distinct ranks of a group, in the order in which the program named them.
struct selection {
    const struct group *group;
    int *processes;
    bool *chosen; // by rank
    int count;
};

static int choose(struct selection *selection, int64_t rank, const char *array, int index)
{
    const struct group *group = selection->group;
    if (rank < 0 || rank >= group->size)
        return error_set(MPI_ERR_RANK, "%s[%d] names rank %lld; it must be from 0 to %d", array,
                         index, (long long)rank, group->size - 1);
    if (selection->chosen[rank])
        return error_set(MPI_ERR_RANK, "%s[%d] names rank %lld again; each may appear only once",
                         array, index, (long long)rank);
    selection->chosen[rank] = true;
    selection->processes[selection->count++] = group_process(group, (int)rank);
    return MPI_SUCCESS;
}

static int choose_range(struct selection *selection, const int range[3], int index)
{
    const int64_t first = range[0], last = range[1], stride = range[2];
    if (!stride || (stride > 0 ? last < first : last > first))
        return error_set(MPI_ERR_ARG,
                         "ranges[%d] goes from %d to %d in steps of %d; the step must lead from "
                         "the first rank towards the last",
                         index, range[0], range[1], range[2]);
    for (int64_t step = 0; step <= (last - first) / stride; step++)
        TRY(choose(selection, first + step * stride, "ranges", index));
    return MPI_SUCCESS;
}

// Includes or excludes `n` ranks, or `n` ranges of three numbers each.
static int select_members(const struct group *group, int n, const int *numbers, bool are_ranges,
                          bool include, struct group **newgroup)
{
    scoped int *processes = allocate_array(group->size, sizeof *processes);
    scoped bool *chosen = allocate_array(group->size, sizeof *chosen);
    if (!processes || !chosen)
        return error_no_memory();
    struct selection selection = {group, processes, chosen, 0};
    for (int i = 0; i < n; i++)
        TRY(are_ranges ? choose_range(&selection, &numbers[3L * i], i)
                       : choose(&selection, numbers[i], "ranks", i));
    if (!include) {
        selection.count = 0;
        for (int rank = 0; rank < group->size; rank++)
            if (!chosen[rank])
                processes[selection.count++] = group_process(group, rank);
    }
    return group_from_list(processes, selection.count, group->session, newgroup);
}

int lu_group_select(struct group *group, int n, const int *ranks, struct group **newgroup,
                    int include)
{
    return select_members(group, n, ranks, false, include, newgroup);
}

int lu_group_select_ranges(struct group *group, int n, int (*ranges)[3], struct group **newgroup,
                           int include)
{
    return select_members(group, n, (const int *)ranges, true, include, newgroup);
}
