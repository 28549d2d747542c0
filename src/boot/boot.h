// Who am I and where are the others: this process's link to its launcher, if it has one.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct boot_info {
    uint64_t job_id;      // random, and the same on all ranks of the job
    uint64_t parent_port; // the socket on which the job that spawned this one waits, or 0
    int rank;
    int size;
    int appnum;     // which of the launcher's programs this is
    int cpus;       // how many processors its ranks on this node may use, quotas considered
    int segment_fd; // the job's memfd on this node, empty at first; the transport lays it out

    // A node is the ranks that share that memfd: as a rule, those on one host.
    const int32_t *nodes; // of each rank; NULL if the job has only one
    int neighbours;       // the ranks on this one
    bool has_other_hosts; // its launcher has, for this job or those that it may spawn
    bool isolates_ranks;  // each counts as a node by itself, so that all use the network
    uint64_t universe;    // the same for all jobs of one launcher; 0 with none
    uint64_t key[2];      // their secret
};

// Valid after boot_start.
extern struct boot_info boot;

static inline int boot_node_of(int rank)
{
    return boot.isolates_ranks ? rank : boot.nodes ? boot.nodes[rank] : 0;
}

static inline bool boot_shares_host(int rank)
{
    return !boot.nodes || boot.nodes[rank] == boot.nodes[boot.rank];
}

// Whether some ranks of this job reach each other through the network.
static inline bool boot_is_spread(void)
{
    return boot.nodes || (boot.isolates_ranks && boot.size > 1);
}

// Whether this job reaches the other jobs of its launcher through the network.
static inline bool boot_is_networked(void)
{
    return boot.has_other_hosts || boot.isolates_ranks;
}

// Sets `nodes` and `neighbours`, and takes over the array.
void boot_take_layout(int32_t *nodes);

// Learns this process's place; with no launcher it is a job of one. Later calls do nothing.
// Returns NULL, or a sentence that says what is wrong.
const char *boot_start(void);

// Writes to the debug log which launcher boot_start found. boot_set_active calls it.
void boot_log_launcher(void);

// False in a child that the rank has forked.
bool boot_is_rank(void);

// Tells the launcher whether MPI is in use, when an exit is a failure of the job.
void boot_set_active(bool active);
bool boot_is_active(void);

// If set, boot_abort calls it once the program's output is flushed.
extern void (*boot_before_abort)(void);

// Ends the whole job with this code.
_Noreturn void boot_abort(int code);

// Has the launcher start the job that the file `order` describes (see protocol.h), and waits for
// that. A job of one gets itself a launcher first. Returns false with the reason in `result`.
struct boot_spawned;
bool boot_spawn(int order, uint64_t parent_port, struct boot_spawned *result);

// Has the launcher save the job in `directory`, or its own if that is -1, and write to `answer`
// later. Returns NULL, or a sentence that says what is wrong.
const char *boot_ask_checkpoint(int directory, void *answer);

// local_connect, to a socket that may be on any node of the launcher's.
int boot_dial(uint64_t name);

// In a restarted process: becomes a rank of that job of a new launcher. It takes no lock.
void boot_rejoin(uint64_t launcher, int job);
