// What an origin sends to a target's service: a header, the runs of a batch, then its operand.
#pragma once

#include "rma/batch.h"

enum errand {
    ERRAND_CHANGE, // any reply is empty
    ERRAND_FETCH,  // the reply is the old contents
    // These two have one run of more than BATCH_BYTES, which moves as a message of its own.
    ERRAND_PUT_RUN,
    ERRAND_GET_RUN,
    ERRAND_CHECK, // the reply is that of regions_find_gap
    ERRAND_UNLOCK,
    // The reply to these is the target's extent.
    ERRAND_DESCRIBE,
    ERRAND_LOCK_SHARED,
    ERRAND_LOCK_ALONE,
    // For the gate. The first of each pair is for exclusive locks, the second for MPI_Win_lock_all.
    ERRAND_ENTER_ALONE, // the rank itself gets an empty reply, and a child ERRAND_OPEN_*
    ERRAND_ENTER_ALL,
    ERRAND_HURRY_ALONE, // the wish to enter, which has the same tag, need not await a change of
                        // mode
    ERRAND_HURRY_ALL,
    ERRAND_OPEN_ALONE,
    ERRAND_OPEN_ALL,
    ERRAND_RECALL, // the child is to leave as soon as it can
    ERRAND_LEAVE,
};

enum { LARGEST_COMPARED = 16 };

struct letter_header {
    int32_t tag; // of the reply, or of the data of ERRAND_PUT_RUN; 0 if there is neither
    int32_t bytes;
    uint16_t run_count;
    uint8_t errand, action;
    uint16_t op, element; // predefined handles, or 0
    char compare[LARGEST_COMPARED];
};

// One rank's memory, in its own address space.
struct extent {
    uintptr_t base;
    int64_t size, disp_unit;
};

// One letter, as its origin sees it.
struct letter {
    enum errand errand;
    const struct batch *batch; // may be NULL
    struct span operand;
};

// Returns once the operand may be changed.
int letter_send(const struct win *win, int rank, const struct letter *letter, int tag);
// Returns the operand, or NULL if the letter makes no sense. The batch points into the header.
const char *letter_read(const char *message, struct letter_header *header, struct batch *batch);
