// The root's judgement of what each rank's end means for the rest, on whichever node it ran.
#pragma once

#include "job.h"

// Counts the job's ranks as running.
void job_begin(struct job *job);
int ranks_running(void);
// How many nodes have had ranks.
int parts_count(void);

// When the ranks that remain must be stopped; NEVER while all is well.
double jobs_stop_time(void);
void jobs_stop_within(double seconds);

// Gives the verdict on a program that vanished behind its wrapper, if the wrapper has not.
void jobs_settle(void);
