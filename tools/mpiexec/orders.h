// The root orders each job from the nodes that are to run it, and they carry the order out.
#pragma once

#include "bytes.h"
#include "job.h"
#include "options.h"

// Makes a job of these runs. It starts with the next orders_send.
struct job *order_job(const struct programs *programs, const struct bytes *runs);

// Starts the jobs that have been ordered, as soon as all their agents have arrived. So no rank
// starts if a host cannot be reached.
void orders_send(void);
bool orders_are_waiting(void);

// The command line's job.
void order_first_job(const struct options *options);

// Takes over a rank's request, and its order.
void spawn_on_request(int socket, uint64_t parent_port, int order);
