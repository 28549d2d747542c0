// Making groups, and finding processes in them.
#pragma once

#include "core/group.h"

// Each gives MPI_GROUP_EMPTY for no members. The session may be NULL.
int group_from_range(int first, int stride, int size, struct session *session,
                     struct group **group);
int group_from_list(const int *processes, int size, struct session *session, struct group **group);
// The members of one group and then those of another, with which it shares none.
int group_concatenate(const struct group *first, const struct group *second,
                      struct session *session, struct group **group);

// MPI_UNDEFINED if the process is no member.
int group_rank_of(const struct group *group, int process);
// How many members of one group the other has too.
int group_count_shared(const struct group *group, const struct group *other);
// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int group_compare(const struct group *group, const struct group *other);
// Of two disjoint groups, exactly one comes first, and all processes agree which.
bool group_comes_first(const struct group *group, const struct group *other);
