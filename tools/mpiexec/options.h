// mpiexec's command line.
#pragma once

#include "binding.h"
#include "checkpoint_options.h"
#include "hosts.h"
#include "mapping.h"
#include "programs.h"
#include "reach.h"
#include "requests.h"

#include <stdbool.h>

struct options {
    struct programs programs;
    struct words environment; // for every rank, spawned ones too; a program's own wins
    const struct binding_rule *bind_to;
    bool has_bind_to; // it was given, if only as `auto`
    struct hosts hosts;
    struct reach reach;
    struct launch_request requests[TOPICS];
    struct mapping mapping;
    bool report_bindings;
    bool tag_output;
    bool adopt;     // start nothing: the one rank is the program that started us
    double timeout; // in seconds; 0 for none
    struct checkpoint_options checkpoints;
    // Of an agent.
    struct words inherited;        // the root's environment
    const char *missing_directory; // the root's, if it cannot be entered here
};

// Ends the process after --help, --version or a mistake.
void options_parse(struct options *options, int argc, char **argv);

// From -genv, --set or the environment; NULL if it is unset or blank.
const char *options_variable(const struct options *options, const char *name);

// Seconds, from a time such as 500ms. Ends the process if it is none.
double parse_time(const char *option, const char *text);

// Ends the process unless the text, given to that option, is a number of ranks.
int parse_ranks(const char *option, const char *text);
int parse_number(const char *option, const char *text, int least);
