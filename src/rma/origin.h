// The origin's side of ROUTE_MESSAGES. A target gets state when it is first accessed or locked, so
// the other ranks cost no memory, and no time in a flush. Private to this folder.
#pragma once

#include "rma/batch.h"

// Call it before each access. If the window spans hosts, the first call fills in targets[rank].
int origin_connect(struct win *win, int rank);

// Has the target apply the batch. Unless it is NULL, `old` receives the memory's old contents:
// before the call returns, or by the next flush if `may_defer`.
int origin_send(struct win *win, int rank, const struct batch *batch, const struct span *operand,
                void *old, bool may_defer);
// Runs regions_find_gap at the target.
int origin_find_gap(struct win *win, int rank, const struct batch *batch, int64_t *gap);

// Waits until earlier accesses are complete: at the target if `at_target`, and otherwise locally.
int origin_flush(struct win *win, int rank, bool at_target);
int origin_flush_all(struct win *win, bool at_target);

// The lock of MPI_Win_lock, if the window spans hosts.
int origin_lock(struct win *win, int rank, enum lock_mode mode);
int origin_unlock(struct win *win, int rank);

void origin_free_all(struct win *win);
