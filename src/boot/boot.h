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
    int cpus;       // how many processors the whole job may use, quotas considered
    int segment_fd; // the job's memfd, empty at first; the transport lays it out
};

// Valid after boot_start.
extern struct boot_info boot;

// Learns this process's place; with no launcher it is a job of one. Later calls do nothing.
// Returns NULL, or a sentence that says what is wrong.
const char *boot_start(void);

// False in a child that the rank has forked.
bool boot_is_rank(void);

// Tells the launcher whether MPI is in use, when an exit is a failure of the job.
void boot_set_active(bool active);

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

// In a restarted process: becomes a rank of that job of a new launcher. It takes no lock.
void boot_rejoin(uint64_t launcher, int job);
