// Makes sure that a job is not restarted while it is still running.
#pragma once

#include "history.h"

// Calls give_up if the job that writes this journal is running, and waits if it is ending.
void await_end_of_job(struct journal_place place);
