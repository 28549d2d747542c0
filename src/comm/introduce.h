// Lets a process attach other jobs: map their shared memory, or reach them over the network.
#pragma once

#include "boot/threads.h"
#include "core/group.h"

// Sends the jobs of a group's members to any process that connects to the socket `name`.
struct introduction {
    uint64_t name; // 0 if there is no need, because this process knows no job but its own
    struct responder responder;
};

// The introduction must be zeroed, and the group must outlive it.
int introduction_open(struct introduction *introduction, struct group *group);
void introduction_close(struct introduction *introduction);

// Attaches the jobs that another process offers.
int introduction_accept(uint64_t name);

// These pass one job over a local socket. On failure they return false and set errno.
bool job_send(int socket, uint64_t job);
bool job_receive(int socket);
// Describes an errno of those two functions.
const char *job_explain(int error);
