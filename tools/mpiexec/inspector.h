// Has `lucid` look at the command line's job: its picture at a timeout, its report at the end.
#pragma once

#include "common.h"

#include <stdbool.h>
#include <sys/types.h>

// The settings that --report and --trace stand for. They end the command if the file could not be
// written, which is better known before the job than after it. --report takes the argument at
// `next` if that is the name of a report.
char *variable_for_report(const char *given, char **argv, int *next);
char *variable_for_trace(const char *given);

// Whether any rank of this node has started MPI, and whether any has recorded a report or a trace.
bool inspector_has_job(void);
bool inspector_has_records(void);

// Starts `lucid COMMAND -` on the job's segment. Returns the pid, or 0 after a warning.
pid_t inspector_start(const char *command);

// Starts `lucid` with one more variable, which is freed, or NULL. An input of -1 is /dev/null.
// Returns as above.
pid_t run_lucid(const struct words *arguments, char *variable, int input, int output);
