// Launching a job: the root places its ranks and tells their nodes, and each node starts its own.
#pragma once

#include "mpiexec/bytes.h"
#include "mpiexec/job.h"
#include "mpiexec/options/options.h"

// Creates a job from an array of struct rank_range, and queues it for launch_queued_jobs.
struct job *queue_job(const struct programs *programs, const struct bytes *ranges);

// Launches the queued jobs once all agents have connected, so an unreachable host stops them all.
void launch_queued_jobs(void);
bool jobs_are_queued(void);

// Places and launches the job of the command line.
void launch_first_job(const struct options *options);

// Handles BOOT_SPAWN, and takes ownership of the connection and the spawn file.
void spawn_on_request(int socket, uint64_t parent_port, int spawn_file);
