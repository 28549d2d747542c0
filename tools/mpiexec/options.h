// mpiexec's command line.
#pragma once

#include "binding.h"
#include "common.h"

#include <stdbool.h>

// One of the programs of a job. On the command line, colons separate them.
struct program {
    int ranks;
    char *directory; // NULL for the launcher's own
    struct words arguments;
    struct words environment; // NAME=VALUE; a later one wins
};

struct programs {
    struct program *items;
    int count;
};

struct options {
    struct programs programs;
    struct words environment; // for every rank, spawned ones too; a program's own wins
    const struct binding_rule *bind_to;
    bool report_bindings;
    bool tag_output;
    double timeout; // in seconds; 0 for none
};

// Ends the process after --help, --version or a mistake.
void options_parse(struct options *options, int argc, char **argv);

// Appends a program of one rank.
struct program *programs_add(struct programs *programs);

long programs_ranks(const struct programs *programs);
