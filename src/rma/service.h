// Access by messages, for windows whose memory the origins cannot get at.
#pragma once

#include "rma/batch.h"

// Begins to answer batches, even while the program computes. A local call.
int service_open(struct win *win);
// Once no batch is on its way. Takes a window with no service too.
void service_close(struct win *win);

// Has the target carry out the batch. If `old` is not NULL, waits for the old contents.
int service_send(struct win *win, int rank, const struct batch *batch, const struct span *operand,
                 void *old);
// Returns once the target has carried out all that we have sent it.
int service_confirm(struct win *win, int rank);

// For a window that spans hosts, where the origin cannot see the target's control.
int service_lock(struct win *win, int rank, enum lock_mode mode);
int service_unlock(struct win *win, int rank);
// regions_find_gap, at the target.
int service_find_gap(struct win *win, int rank, const struct batch *batch, int64_t *gap);
