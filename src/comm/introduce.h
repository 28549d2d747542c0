// Handing the shared memory of jobs to processes that have not met them.
#pragma once

#include "boot/helper.h"
#include "core/group.h"

// Gives the jobs of a group's members to whoever calls the socket `name`.
struct introduction {
    uint64_t name; // 0 if there is no need, because this process knows no job but its own
    struct responder responder;
};

// Takes a zeroed one. The group must outlive it.
int introduction_open(struct introduction *introduction, struct group *group);
void introduction_close(struct introduction *introduction);

// Attaches the jobs that another process offers.
int introduction_accept(uint64_t name);

// The two halves of handing over one job on a local socket. False, with errno set, on failure.
bool job_send(int socket, uint64_t job);
bool job_receive(int socket);
// Words for the errno of either.
const char *job_explain(int error);
