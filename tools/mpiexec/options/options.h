// mpiexec's options, from its command line and its environment.
#pragma once

#include "mpiexec/options/checkpoint_options.h"
#include "mpiexec/options/programs.h"
#include "mpiexec/options/requests.h"
#include "mpiexec/placement/binding.h"
#include "mpiexec/placement/hosts.h"
#include "mpiexec/placement/placement.h"

#include <stdbool.h>

struct options {
    struct programs programs;
    struct words environment; // for every rank, spawned ones too; a program's own wins
    const struct binding_rule *bind_to;
    bool has_bind_to; // a binding was asked for, even if only `auto`
    struct hosts hosts;
    struct remote_settings remote;
    struct launch_request requests[TOPICS];
    struct mapping mapping;
    bool report_bindings;
    bool tag_output;
    bool adopt;     // start no ranks: the only rank is the program that started mpiexec
    double timeout; // in seconds; 0 for none
    struct checkpoint_options checkpoints;
    // Only an agent has these.
    struct words inherited;        // the root's environment
    const char *missing_directory; // the root's working directory, if it cannot be entered here
};

// Ends the process after --help, --version or a mistake.
void options_parse(struct options *options, int argc, char **argv);

// Returns a variable's value from -genv, --set or the environment; NULL if it is unset or blank.
const char *options_variable(const struct options *options, const char *name);

// Parses a time such as 500ms into seconds. Ends the process if the text is malformed.
double parse_time(const char *option, const char *text);

// These parse the value of an option, and end the process if it is not a number in range.
int parse_ranks(const char *option, const char *text);
int parse_number(const char *option, const char *text, int least);
