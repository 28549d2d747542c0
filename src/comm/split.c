// Communicators over part of another's processes.
#include "coll/coll.h"
#include "comm/comm_api.h"
#include "comm/create.h"
#include "comm/group.h"
#include "comm/hints.h"
#include "object/errhandler.h"
#include "object/scoped.h"

#include <stdio.h>

// What each member tells all others. A part takes the id of its rank 0.
struct wish {
    int64_t color, key;
    uint64_t id;
};

static int by_key(const void *first, const void *second, void *all)
{
    const struct wish *wishes = all;
    const int rank = *(const int *)first, other = *(const int *)second;
    if (wishes[rank].key != wishes[other].key)
        return wishes[rank].key < wishes[other].key ? -1 : 1;
    return rank - other;
}

// Gathers the wishes of comm's peers, and makes the group of those with our colour.
static int find_part(struct comm *comm, const struct wish *own, struct group **part, uint64_t *id)
{
    scoped struct wish *wishes = allocate_array(comm->peer_count, sizeof *wishes);
    scoped int *members = allocate_array(comm->peer_count, sizeof *members);
    if (!wishes || !members)
        return error_no_memory();
    TRY(coll_allgather(comm, own, wishes, sizeof *own));
    int size = 0;
    for (int rank = 0; own->color != MPI_UNDEFINED && rank < comm->peer_count; rank++)
        if (wishes[rank].color == own->color)
            members[size++] = rank;
    qsort_r(members, size, sizeof *members, by_key, wishes);
    *id = wishes[members[0]].id;
    for (int i = 0; i < size; i++)
        members[i] = group_process(comm->peers, members[i]);
    return group_from_list(members, size, comm->group->session, part);
}

int comm_split(struct comm *comm, int64_t color, int key, struct comm **part)
{
    const struct wish own = {color, key, comm_new_id()};
    scoped_object struct group *peers = NULL;
    uint64_t id = 0;
    *part = NULL;
    TRY(find_part(comm, &own, &peers, &id));
    if (!comm_is_inter(comm))
        return peers->size ? comm_make(id, peers, peers, comm, part) : MPI_SUCCESS;

    scoped_object struct group *group = NULL;
    uint64_t local_id = 0;
    TRY(find_part(comm->local, &own, &group, &local_id));
    if (!group->size || !peers->size)
        return MPI_SUCCESS;
    return comm_make(group_comes_first(group, peers) ? local_id : id, group, peers, comm, part);
}

int lu_comm_split(struct comm *comm, int color, int key, struct comm **newcomm)
{
    return comm_split(comm, color, key, newcomm);
}

static int check_subgroup(const struct comm *comm, const struct group *group)
{
    const int strangers = group->size - group_count_shared(group, comm->group);
    if (!strangers)
        return MPI_SUCCESS;
    return error_set(
        MPI_ERR_GROUP,
        "%d of the %d members of group are not in comm; it must be part of comm's group", strangers,
        group->size);
}

// The groups that the members give are equal or disjoint, so a group's first member can name it.
int lu_comm_create(struct comm *comm, struct group *group, struct comm **newcomm)
{
    const int error = check_subgroup(comm, group);
    int color = MPI_UNDEFINED;
    if (!error && group->rank != MPI_UNDEFINED)
        color = comm_is_inter(comm) ? 0 : group_rank_of(comm->group, group_process(group, 0));
    scoped_object struct comm *made = NULL;
    TRY(comm_split(comm, color, group->rank, &made));
    if (made && group_compare(made->group, group) != MPI_IDENT)
        return error_set(MPI_ERR_GROUP,
                         "the %d members of group did not all give that group; each must",
                         group->size);
    *newcomm = object_retain(made);
    return error;
}

// Only the group's members take part.
static int make_among(struct group *group, uint64_t scope, const char *label, struct comm *parent,
                      struct comm **made)
{
    if (group->rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    scoped_object struct comm *meeting = NULL;
    TRY(comm_make_named(group, scope, label, &meeting));
    uint64_t id;
    TRY(comm_agree_on_id(meeting, &id));
    return comm_make(id, group, group, parent, made);
}

int lu_comm_create_group(struct comm *comm, struct group *group, int tag, struct comm **newcomm)
{
    TRY(check_subgroup(comm, group));
    char label[16];
    snprintf(label, sizeof label, "%d", tag);
    return make_among(group, comm->id, label, comm, newcomm);
}

int lu_comm_create_from_group(struct group *group, const char *stringtag, struct info *info,
                              struct errhandler *errhandler, struct comm **newcomm)
{
    TRY(errhandler_check(errhandler, &comm_class));
    if (group->size && group->rank == MPI_UNDEFINED)
        return error_set(MPI_ERR_GROUP, "group does not hold the calling process; it must");
    TRY(make_among(group, 0, stringtag, NULL, newcomm));
    if (!*newcomm)
        return MPI_SUCCESS;
    TRY(errhandler_set(*newcomm, errhandler));
    return comm_take_hints(*newcomm, info);
}
