// What a rank and mpiexec say to each other. A saved rank may meet a newer launcher, so any change
// here takes a new BOOT_VERSION. A new kind of request needs none: an older launcher ignores or
// refuses it.
//
// A rank finds its ticket in the environment, connects to the launcher's socket and says
// BOOT_HELLO. With that it hands over one end of a socket pair, its lifeline, on which only the
// rank speaks. Each side learns of the other's death when the lifeline closes.
#pragma once

#include <inttypes.h>
#include <string.h>

#define BOOT_VERSION 1

// The ticket: the name of the launcher's socket, which of its jobs, and which rank.
#define BOOT_TICKET_VARIABLE "LUCID_JOB"
#define BOOT_TICKET_FORMAT "%016" PRIx64 ".%" PRId32 ".%" PRId32

// A program that was started alone and wants to spawn runs `mpiexec --adopt`, with its lifeline as
// the standard input. The launcher writes the name of its socket there, as a uint64_t.
#define BOOT_ADOPT_OPTION "adopt"

enum boot_request_kind {
    BOOT_HELLO,  // answered by a boot_welcome, which carries the job's memfd
    BOOT_ACTIVE, // on the lifeline; `value` says whether MPI is in use
    BOOT_ABORT,  // on the lifeline; `value` is the code given to MPI_Abort
    BOOT_SPAWN,  // carries a spawn order, with the parents' port as `value`; see boot_spawned
    // These two may carry a directory to save the job in.
    BOOT_CHECKPOINT,     // from `lucid checkpoint`, which gets reports; `value` has boot_save_flags
    BOOT_OWN_CHECKPOINT, // from MPIX_Checkpoint; `value` is the address of its checkpoint_answer
    BOOT_RESTORED,       // on the lifeline; carries the memfd that a restarted rank uses, not the
                         // welcome's
    BOOT_LAYOUT, // answered by an int32_t of 0, which carries a file: each rank's node, as int32_t
    BOOT_DIRECTORY, // not answered; from then on both sides of the connection send boot_cards
    // `value` names a local socket that is on another node. Answered by an errno, as an int32_t; a
    // 0 carries a socket whose messages, and whose end, the launchers relay. Descriptors are
    // dropped.
    BOOT_DIAL,
    // Carries a file of arguments, each with its NUL. Every node of `job` runs `lucid` with them,
    // its memfd as the input, and its ranks in LUCID_RANKS. Answered by an int32_t, which carries a
    // file of that many boot_findings; or not at all, if a host is lost meanwhile.
    BOOT_SURVEY,
    BOOT_EXITING, // on the lifeline; the program has called exit, so no signal is what ends it
    // These two are for `lucid`, where Yama lets only the launcher and its descendants look into a
    // rank.
    BOOT_MEMORY,    // `value` is a rank's pid. Answered by an errno; a 0 carries its /proc/PID/mem
    BOOT_BACKTRACE, // carries a pipe, to which `lucid backtrace` writes about the thread `value`
};

enum boot_save_flags { BOOT_THEN_STOP = 1, BOOT_NO_JOURNAL = 2 };

// Is set for the `lucid backtrace` that a launcher runs, which then writes to its standard output.
#define BOOT_BACKTRACE_VARIABLE "LUCIDBACKTRACE"

// A spawn order is a file of strings, each with its NUL. A string's first letter is one of these.
enum boot_order_field {
    BOOT_ORDER_PROGRAM = 'p', // begins a program; the rest is its number of ranks
    BOOT_ORDER_DIRECTORY = 'd',
    BOOT_ORDER_ARGUMENT = 'a', // the first is the command
    BOOT_ORDER_VARIABLE = 'v', // NAME=VALUE
    BOOT_ORDER_HOST = 'h',
};

// Sent when all the new ranks have said hello, or as soon as one cannot.
struct boot_spawned {
    char problem[512]; // empty if the job runs
};

struct boot_request {
    uint32_t version;
    uint32_t kind;
    int32_t job;
    int32_t rank;
    int64_t value;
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
    int32_t cpus; // nodes on one machine divide them by their ranks, which can leave a node 0
    uint64_t job_id;
    uint64_t parent_port; // 0 unless the job was spawned

    // A node is the ranks that one launcher process serves. Each has a memfd of its own for a job.
    int32_t job_nodes; // how many have ranks of this job; BOOT_LAYOUT numbers them from 0
    int32_t all_nodes; // how many this mpiexec may start ranks on
    uint64_t universe; // random; the same for all jobs of one mpiexec, and after a restart
    uint64_t key[2];   // random, secret, and the same for those jobs; each network message bears it
};

// Where a process is on the network. It publishes its own card, which stands until its connection
// closes. To ask for another's it sends a card with no address. The answer comes once there is a
// card; or, with no address, once that process has ended. Answers may come in any order.
struct boot_card {
    uint64_t job_id;
    int32_t rank;
    uint32_t address_bytes;
    uint32_t opening; // how often the process has opened the network
    uint32_t unused;
    char host[72];
    unsigned char address[160];
};

// To ask for the card of this rank gives at once the address of mpiexec's host that the other hosts
// reach best, as a struct in6_addr; or no address.
enum { BOOT_CARD_OF_LAUNCHER = -1 };

// In nanoseconds: a node's CLOCK_MONOTONIC, and what to add to that to get mpiexec's own.
struct boot_clock {
    int64_t time, offset, uncertainty;
};

// What `lucid` wrote on one node. Its bytes follow, padded to a multiple of 8.
struct boot_finding {
    uint64_t bytes;
    int32_t node, status;        // as BOOT_LAYOUT and waitpid give them
    struct boot_clock clocks[2]; // the node's first reading, and one taken now
    char host[72];
};

// The exit status for a code given to MPI_Abort. A failure must not wrap around to success.
static inline int boot_abort_status(int code)
{
    int status = code & 0xff;
    return status == 0 && code != 0 ? 1 : status;
}

// The setting initial_errhandler takes the last word of a name like mpi_errors_return.
static inline const char *boot_errhandler_choice(const char *name)
{
    const char *last = strrchr(name, '_');
    return last ? last + 1 : name;
}
