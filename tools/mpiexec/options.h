// mpiexec's command line.
#pragma once

#include "binding.h"
#include "programs.h"

#include <stdbool.h>

struct options {
    struct programs programs;
    struct words environment; // for every rank, spawned ones too; a program's own wins
    const struct binding_rule *bind_to;
    bool report_bindings;
    bool tag_output;
    bool adopt;     // start nothing: the one rank is the program that started us
    double timeout; // in seconds; 0 for none
};

// Ends the process after --help, --version or a mistake.
void options_parse(struct options *options, int argc, char **argv);
