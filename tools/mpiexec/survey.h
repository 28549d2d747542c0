// Runs `lucid` on each node of a job, and gathers what it writes: BOOT_SURVEY of boot/protocol.h.
#pragma once

#include <sys/types.h>

// Takes over the connection that has asked for it, and its file of arguments.
void survey_on_request(int socket, int job, int arguments);

// In an agent: takes the first reading of its clock.
void survey_read_clock(void);

void survey_reaped(pid_t pid, int wait_status);

// Hangs up on all who wait here, since a node will never answer.
void surveys_abandon(void);
