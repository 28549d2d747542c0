// Finds the paths that the job is done with, and records how it left them. A restart can then tell
// what somebody else has changed, even if nothing saw the job end.
#pragma once

#include "journal.h"

// `roots` ends with 0. They and their descendants are the job's processes.
void journal_sweep(struct journal *journal, const pid_t *roots);
