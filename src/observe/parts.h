// Running `lucid`, which does whatever needs debug information or a file format, so that the
// library links only libc. And the parts of a job on several nodes, for when no mpiexec gathers
// them.
#pragma once

#include "common/boot_protocol.h"

#include <stdbool.h>

// Runs `lucid COMMAND` on this job, and returns whether it succeeded. It is shown the file of
// `parts`, which is then closed, or with -1 this node's memory.
bool lucid_run(const char *command, int parts);

// gather.c: under another launcher, has the report or trace written in MPI_Finalize. All ranks call
// it after recording_stop. Returns false on failure.
struct comm;
bool recordings_gather(struct comm *world);

struct part {
    struct boot_finding finding;
    char *bytes;
};

// What `lucid part WHAT` writes here; no bytes if that fails.
struct part part_of_this_node(const char *what);
void part_free(struct part *part);

// A file of them, as BOOT_SURVEY gives.
int parts_create(void);
void parts_add(int file, const struct part *part);
