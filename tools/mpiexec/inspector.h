// Has `lucid` look at the command line's job: its picture at a timeout, its report at the end.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// The settings that --report and --trace stand for. They end the command if the file could not be
// written, which is better known before the job than after it. --report takes the argument at
// `next` if that is the name of a report.
char *variable_for_report(const char *given, char **argv, int *next);
char *variable_for_trace(const char *given);

// Keeps a copy of the job's segment, which so outlives its ranks. It replaces any earlier one.
void inspector_keep(int segment);

// Whether any rank has started MPI in it, and whether any has recorded a report or a trace there.
bool inspector_has_job(void);
bool inspector_has_records(void);

// Starts `lucid COMMAND -` on it. Returns the pid, or 0 after a warning.
pid_t inspector_start(const char *command);
