// The origin's side of access by messages. A rank becomes a contact when it is first accessed or
// locked, so that neither memory nor the work of a flush grows with the ranks that are not.
#pragma once

#include "rma/batch.h"

// Before each access. In a window that spans hosts, this fills in the rank's target.
int contact_approach(struct win *win, int rank);

// Has the target carry out the batch. If `old` is not NULL it gets the old contents: at once, or by
// the next confirmation if `may_be_late`.
int contact_send(struct win *win, int rank, const struct batch *batch, const struct span *operand,
                 void *old, bool may_be_late);
// regions_find_gap, at the target.
int contact_find_gap(struct win *win, int rank, const struct batch *batch, int64_t *gap);

// Returns once all that we have sent is complete at the target, or else only here.
int contact_confirm(struct win *win, int rank, bool at_target);
int contacts_confirm(struct win *win, bool at_target);

// For a window that spans hosts, where the origin cannot see the target's control.
int contact_lock(struct win *win, int rank, enum lock_mode mode);
int contact_unlock(struct win *win, int rank);
// See gate.h.
int contact_enter_gate(struct win *win, enum lock_mode mode);
int contact_leave_gate(struct win *win);

void contacts_free(struct win *win);
