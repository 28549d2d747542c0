// What a rank and mpiexec say to each other. A saved rank may meet a newer launcher, so any change
// here takes a new BOOT_VERSION.
//
// A rank finds its ticket in the environment, connects to the launcher's socket and says
// BOOT_HELLO. With that it hands over one end of a socket pair, its lifeline, on which only the
// rank speaks. Each side learns of the other's death when the lifeline closes.
#pragma once

#include <inttypes.h>

#define BOOT_VERSION 1

// The ticket: the name of the launcher's socket, which of its jobs, and which rank.
#define BOOT_TICKET_VARIABLE "LUCID_JOB"
#define BOOT_TICKET_FORMAT "%" PRIx64 ".%" PRId32 ".%" PRId32

enum boot_request_kind {
    BOOT_HELLO,  // answered by a boot_welcome, which carries the job's memfd
    BOOT_ACTIVE, // on the lifeline; `value` says whether MPI is in use
    BOOT_ABORT,  // on the lifeline; `value` is the code given to MPI_Abort
};

struct boot_request {
    uint32_t version;
    uint32_t kind;
    int32_t job;
    int32_t rank;
    int32_t value;
};

enum boot_answer {
    BOOT_ACCEPTED,
    BOOT_TAKEN,   // a living process is that rank; the caller only inherited its ticket
    BOOT_REFUSED, // another version, or no such rank
};

struct boot_welcome {
    uint32_t answer;
    int32_t size;
    int32_t appnum;
    int32_t cpus;
    uint64_t job_id;
};

// The exit status for a code given to MPI_Abort. A failure must not wrap around to success.
static inline int boot_abort_status(int code)
{
    int status = code & 0xff;
    return status == 0 && code != 0 ? 1 : status;
}
